"""mem0's `add(infer=False)`, with local Qdrant on disk and mem0's own mock embedder."""

import json
import logging
import os
import sys
import time
from pathlib import Path

os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": ".", "OPENAI_API_KEY": "never used"}
logging.disable(logging.WARNING)  # it warns of each optional package that is not installed

from mem0 import Memory  # noqa: E402
from mem0.embeddings.mock import MockEmbeddings  # noqa: E402

texts = Path(sys.argv[1]).read_text().splitlines()
store = {"path": "qdrant", "on_disk": True, "embedding_model_dims": len(MockEmbeddings().embed(""))}
memory = Memory.from_config(
    {"vector_store": {"provider": "qdrant", "config": store}, "history_db_path": "history.db"}
)
memory.embedding_model = MockEmbeddings()
agents = [json.loads(text)["agent_id"] for text in texts]
memory.add("The first call loads what it needs.", agent_id="warm-up", infer=False)

began = time.perf_counter()
for text, agent in zip(texts, agents, strict=True):
    (added,) = memory.add(text, agent_id=agent, infer=False)["results"]
print(time.perf_counter() - began)
memory.vector_store.client.close()
