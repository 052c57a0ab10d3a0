"""Embed the search's background queries and the palace's names again, after a change to a list.

python data_prep/embed_texts.py
"""

import numpy as np

from vidloci.core import EncoderConfig
from vidloci.models import Encoder
from vidloci.models._shipped_texts import TEXTS_FOLDER, save_texts
from vidloci.palace.build import thing_words, verb_forms
from vidloci.palace.build._action_head import ALONE, DOING, IN_A_ROOM, IN_HAND
from vidloci.palace.build._agreement import BUSY_OR_NOT
from vidloci.palace.build._sampling import shipped_words
from vidloci.search._background import background_queries

LISTS = {
    "queries": background_queries(),
    "things": list(map(IN_HAND.format, thing_words(None))),
    "places": [
        *map(ALONE.format, shipped_words("places")),
        *map(IN_A_ROOM.format, shipped_words("rooms")),
        *map(DOING.format, verb_forms()),
        *BUSY_OR_NOT,
    ],
    "objects": list(map(ALONE.format, thing_words(None))),
}

if __name__ == "__main__":
    encoder = Encoder(EncoderConfig(precision="float32"), "cpu")
    for name, texts in LISTS.items():
        vectors = np.stack(list(encoder.embed_texts(texts)))
        save_texts(TEXTS_FOLDER / f"{name}.npz", encoder.model, texts, vectors)
