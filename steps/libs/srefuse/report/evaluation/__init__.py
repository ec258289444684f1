"""`srefuse evaluate`: figures, tables and plots of any toolkit's score files."""
