"""sentence-transformers on one thread, for `meaning.py`. It runs in another Python, with JSON in and out."""

import json
import sys
import time

import torch
from sentence_transformers import SentenceTransformer

job, rates = json.load(sys.stdin), {}
torch.set_num_threads(1)
# It loads this model in bfloat16 by default, which is far slower on a processor that lacks it.
for name in ["bfloat16"] * torch.cpu._is_avx512_bf16_supported() + ["float32"]:
    model = SentenceTransformer(job["model"], device="cpu", model_kwargs={"dtype": getattr(torch, name)})
    model.max_seq_length = job["tokens"]
    questions = model.encode(job["questions"])  # also warms it up
    start = time.process_time()
    passages = model.encode(job["passages"])
    rates[name] = round(len(passages) / (time.process_time() - start), 1)
json.dump({"rates": rates, "passages": passages.tolist(), "questions": questions.tolist()}, sys.stdout)
