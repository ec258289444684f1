"""Small talk from a toy grammar. Each speaker favours some of its choices, so word n-grams have a habit to find."""

import re

import numpy as np

GRAMMAR = {
    symbol: choices.split("|")
    for symbol, choices in {
        "sentence": "<opener>, <claim>.|<claim>, <closer>.|<claim>.|<claim> <link> <claim>.|<question>?"
        "|<opener>, <question>?",
        "claim": "<person> <verb> <thing> <time>|<person> <verb> <thing> <place>|<thing> was <degree> <quality>"
        "|<hedge> <person> <verb> <thing>|<person> <wish> <action> <place>|there was <thing> <place>"
        "|<time> <person> <wish> <action>",
        "question": "did you see <thing> <place>|why was <thing> so <quality>|would you <action> <time>"
        "|who <verb> <thing>|how about <thing>",
        "opener": "well|so|oh|actually|anyway|okay|yeah|right|look|honestly|you know|I mean",
        "closer": "you know|I suppose|or so|I guess|of course|as usual|for sure|you see|after all",
        "link": "and|but|because|and then|so|although|while",
        "hedge": "I think|I guess|maybe|perhaps|I heard|it seems|I believe|they say",
        "person": "I|we|you|they|she|he|my brother|her cousin|our teacher|the judge|that boy|his wife",
        "verb": "bought|found|moved|painted|sold|washed|measured|enjoyed|changed|fixed|took|carried|chose|pushed",
        "wish": "wanted to|had to|tried to|used to|would|could not|should|forgot to",
        "action": "go fishing|play chess|cook dinner|walk around|join them|watch television|sing|read|have lunch",
        "thing": "the <noun>|the <quality> <noun>|that <noun>|my <noun>|some <quality> <noun>|this <noun>|your <noun>",
        "noun": "house|garage|kitchen|toy|book|chair|jacket|garden|boat|mirror|cheese|shirt|van|path|oil|zipper|photo",
        "quality": "big|old|cheap|yellow|noisy|heavy|strange|good|thin|brown|smooth|huge|unusual|young",
        "degree": "very|really|quite|rather|pretty|kind of|a bit|awfully",
        "time": "yesterday|last year|on Thursday|this morning|in June|at night|every week|just now|a month ago",
        "place": "at home|in town|by the river|at school|near the bridge|outside|on the beach|up north|at the zoo",
    }.items()
}
EVENNESS = 1.5  # of a Dirichlet distribution: lower gives stronger habits

Habits = dict[str, np.ndarray]


def draw_habits(rng: np.random.Generator) -> Habits:
    """Cumulative probabilities of each symbol's choices."""
    return {symbol: rng.dirichlet([EVENNESS] * len(choices)).cumsum() for symbol, choices in GRAMMAR.items()}


def talk(habits: Habits, words: int, rng: np.random.Generator) -> str:
    """Whole sentences, until there are at least so many words."""

    def expand(symbol: str) -> str:
        choice = GRAMMAR[symbol][habits[symbol][:-1].searchsorted(rng.random())]
        return re.sub(r"<(\w+)>", lambda match: expand(match[1]), choice)

    text = ""
    while len(text.split()) < words:
        sentence = expand("sentence")
        text += f"{sentence[0].upper()}{sentence[1:]} "
    return text.strip()
