"""The corpora that a user owns, each searched and read once, when it is first needed."""

from collections.abc import Iterable

from nist.calls import FISHER_TABLES, SWITCHBOARD_TABLES, read_calls
from nist.catalog import CATALOG, EVALUATIONS, SWITCHBOARD
from nist.corpus import Corpus
from nist.evaluation import read_evaluation, with_audio
from nist.keys import KEY_FILES
from nist.lists import MODEL_ERRORS, TEST_ERRORS
from nist.paths import CORPUS_ROLES, Paths
from nist.tree import Tree
from nist.unlabelled import read_unlabelled
from srefuse.errors import InputError
from srefuse.files.problems import gathering

CALL_TABLES = {"fisher": (FISHER_TABLES, "the tables fe_03_p?_calldata.tbl (LDC2004T19, LDC2005T19)")} | dict.fromkeys(
    SWITCHBOARD, (SWITCHBOARD_TABLES, "the tables callinfo.tbl, callstat.tbl or swb_callstats.tbl")
)


class Library:
    def __init__(self, paths: Paths, evaluation: str) -> None:
        self.paths, self.evaluation = paths, evaluation
        self.notes: list[str] = []
        self.trees = {name: Tree(name, paths.roots[name]) for name in CATALOG if name in paths.roots}
        self._read: dict[str, Corpus] = {}

    def owned(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self.trees and name != self.evaluation]

    def announce(self) -> None:
        """Print what was found and what is missing, before any list or audio is read."""
        for name in CATALOG:
            roles = [role for role in CORPUS_ROLES if name in getattr(self.paths.roles, role)]
            if name in self.trees:
                print(*describe(self.trees[name]), sep="\n", flush=True)
            elif roles:
                print(f"missing  {CATALOG[name]}, which the paper uses for: {', '.join(roles)}", flush=True)
        with gathering() as problems:
            for name, tree in self.trees.items():
                if not tree.audio:
                    problems.add(f"{self.paths.file}: no audio (.sph) of {CATALOG[name]} under {tree.where()}")

    def read(self, name: str) -> Corpus:
        if name not in self._read:
            self._read[name] = self._evaluation(name) if name in EVALUATIONS else self._collection(name)
        return self._read[name]

    def unread(self) -> list[str]:
        """The corpora that the user listed and that nothing has needed."""
        return [name for name in self.trees if name not in self._read]

    def _evaluation(self, name: str) -> Corpus:
        """Read one year, with its trials only if it is evaluated or may be development data."""
        wanted = self.paths.roles.conditions or None
        trees = [self.trees[name]]
        if name == "sre06" and "sre05" in self.trees:  # it reuses SRE05's audio, which its discs may not repeat
            trees.append(self.trees["sre05"])
        if name != self.evaluation:
            wanted = None if name in self.paths.roles.dev or not self.owned(self.paths.roles.dev) else ()
        corpus = read_evaluation(trees[0], self.notes, wanted)
        if name != self.evaluation:
            return with_audio(corpus, trees, self.notes).named_as(self.evaluation)
        for condition in wanted or ():
            if not trees[0].all(rf"{condition}.*\.ndx"):
                self.notes.append(f"{trees[0].title} {condition}: left out, as {condition}.ndx was not found")
        corpus = with_audio(corpus.for_conditions(corpus.trials), trees, self.notes, is_evaluated=True)
        if not corpus.trials:
            raise InputError(no_trials(trees[0], self.notes))
        return corpus.for_conditions(corpus.trials)

    def _collection(self, name: str) -> Corpus:
        tree = self.trees[name]
        corpus = read_calls(tree, self.notes) if name in CALL_TABLES else Corpus()
        return corpus if corpus.sides else read_unlabelled(tree, self.paths.roles, self.notes)


def describe(tree: Tree, with_audio: bool = True) -> list[str]:
    """A line of what the tree holds, and one for each part that it lacks."""
    counts = {"audio files": len(tree.audio), "transcripts": len(tree.transcripts)} if with_audio else {}
    parts = [CALL_TABLES[tree.name]] if tree.name in CALL_TABLES else []
    if tree.name in EVALUATIONS:
        counts |= {"training lists": len(tree.all(r".*\.trn")), "trial indexes": len(tree.all(r".*\.ndx"))}
        parts += KEY_FILES[tree.name]
        if tree.name != "sre04":
            parts += [(MODEL_ERRORS, "the error list model-errors*.txt")]
            parts += [(TEST_ERRORS, "the error list testseg-error*.txt")]
    choose = tree.newest if tree.name in EVALUATIONS else tree.all
    tables = dict.fromkeys(path.name for pattern, _ in parts for path in choose(pattern))
    found = ", ".join([*(f"{count:,} {what}" for what, count in counts.items()), *tables])
    lacking = [f"missing  {tree.title}: {what}" for pattern, what in parts if not tree.all(pattern)]
    return [f"found    {CATALOG[tree.name]}: {found}", *lacking]


def no_trials(tree: Tree, notes: list[str]) -> str:
    advice = "each condition needs its .trn lists and its .ndx index"
    return "\n  ".join([f"no trial of {CATALOG[tree.name]} is left under {tree.where()}; {advice}", *notes])
