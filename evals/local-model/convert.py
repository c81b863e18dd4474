"""Download SmolLM3-3B and write it as a BF16 GGUF file.

Usage: convert.py DOWNLOAD_DIR OUTPUT.gguf

The conda-forge llama.cpp package has no converter. This one knows only this
architecture, and so needs neither torch nor transformers.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

download_dir, output = sys.argv[1:]
src = Path(
    snapshot_download(
        "HuggingFaceTB/SmolLM3-3B",
        cache_dir=download_dir,
        allow_patterns=["*.json", "*.jinja", "*.safetensors"],
    )
)
config = json.loads((src / "config.json").read_bytes())
heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

out = gguf.GGUFWriter(output, "smollm3")
out.add_name("SmolLM3-3B")
out.add_block_count(config["num_hidden_layers"])
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_head_count(heads)
out.add_head_count_kv(kv_heads)
out.add_rope_freq_base(config["rope_theta"])
out.add_rope_dimension_count(config["hidden_size"] // heads)
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_vocab_size(config["vocab_size"])
out.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)

tokenizer = json.loads((src / "tokenizer.json").read_bytes())
vocab = {i: (text, gguf.TokenType.NORMAL) for text, i in tokenizer["model"]["vocab"].items()}
for token in tokenizer["added_tokens"]:
    kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    vocab[token["id"]] = (token["content"], kind)
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("llama-bpe")
out.add_token_list([vocab[i][0] for i in range(config["vocab_size"])])
out.add_token_types([vocab[i][1] for i in range(config["vocab_size"])])
out.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)
out.add_chat_template((src / "chat_template.jinja").read_text(encoding="utf-8"))

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
for shard in sorted(src.glob("*.safetensors")):
    raw = np.memmap(shard, mode="r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, info in header.items():
        assert info["dtype"] == "BF16", name
        low, high = info["data_offsets"]
        data = raw[start + low : start + high].view(np.uint16).reshape(info["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates adjacent pairs; the checkpoint rotates the halves of each head.
            n = heads if "q_proj" in name else kv_heads
            data = data.reshape(n, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        target = names.get_name(name, try_suffixes=(".weight",))
        if data.ndim == 1:  # norms must be F32
            out.add_tensor(target, (data.astype(np.uint32) << 16).view(np.float32))
        else:
            out.add_tensor(target, data, raw_dtype=gguf.GGMLQuantizationType.BF16)

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
