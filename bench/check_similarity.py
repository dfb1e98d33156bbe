"""Compares the similarity example's vectors with those of `transformers`, on the real weights."""

import argparse
import sys

import torch
from transformers import AutoModel, AutoTokenizer

import treadle as td
from bench.harness.checking import TOLERANCE, report
from examples import similarity

# The last is cut off at the model's limit.
SENTENCES = [*similarity.SENTENCES, "", "Ünïcödé, 数字 42 and 🧵", "warp and weft " * 100]


def expected_vectors(sentences: list[str]) -> torch.Tensor:
    batch = AutoTokenizer.from_pretrained(similarity.MODEL)(
        sentences,
        padding=True,
        truncation=True,
        max_length=similarity.MOST_TOKENS,
        return_tensors="pt",
    )
    with torch.no_grad():
        states = AutoModel.from_pretrained(similarity.MODEL)(**batch).last_hidden_state
    counts = batch["attention_mask"].sum(1)
    means = [rows[:count].mean(0) for rows, count in zip(states, counts, strict=True)]
    return torch.nn.functional.normalize(torch.stack(means))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.check_similarity", description=__doc__)
    parser.add_argument("--device", nargs="+", action="extend", help="default: every device")
    try:
        devices = [td.device(text) for text in parser.parse_args().device or td.devices()]
    except td.Error as error:
        parser.error(str(error))

    expected = expected_vectors(SENTENCES)
    passed = []
    for device in devices:
        encoder = similarity.load_encoder(device)
        # In two batches, since the long sentence would pad all the others to its length.
        batches = (similarity.tokenize(part, device) for part in (SENTENCES[:-1], SENTENCES[-1:]))
        vectors = torch.cat([torch.from_numpy(encoder(*batch).numpy()) for batch in batches])
        passed.append(report(str(device), (vectors - expected).abs().max().item(), TOLERANCE))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
