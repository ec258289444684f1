"""Back ends, which enrol and score speakers, and the score normalisation around them."""
