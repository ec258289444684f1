"""English phone models, trained from the background's words."""

from srefuse.arrays import Model
from srefuse.kinds._dictionary import Dictionary
from srefuse.kinds._phone_training import PhoneRecogniser, sample_sides, transcribed
from srefuse.kinds.base import Training, TrainingStream, UserPath


class EnglishPhones(PhoneRecogniser, frozen=True):
    lexicon: UserPath  # a file of further pronunciations, or ""
    words: TrainingStream = TrainingStream("words")

    def train(self, data: Training) -> Model:
        dictionary = Dictionary.english(self.lexicon)
        sides = sample_sides([side for side in data.sides if side.words()], self.frames, self.hours)
        examples = transcribed(sides, dictionary.transcripts([side.words() for side in sides]))
        hmm = self.flat_start(len(dictionary.phones), examples, "the background")
        return self.refined(hmm, examples, data).to_model() | dictionary.to_model()
