"""Convert a Granite 4.0 checkpoint to the GGUF file that llama.cpp serves.

Usage: convert.py CHECKPOINT_DIR OUTPUT

llama.cpp's own converter is not in its packages and needs PyTorch. This one
needs only gguf and numpy, and knows only the dense models of this family.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray


def tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Yield the tensors of a safetensors file, which must hold bfloat16."""
    data = memoryview(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    for name, info in json.loads(bytes(data[8:start])).items():
        if name == "__metadata__":
            continue
        if info["dtype"] != "BF16":
            sys.exit(f"{name} is {info['dtype']}, not BF16")
        first, last = info["data_offsets"]
        upper = np.frombuffer(data[start + first : start + last], dtype="<u2")
        yield name, (upper.astype(np.uint32) << 16).view(np.float32).reshape(info["shape"])


def interleave(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder each head's rows from two halves to the pairs that llama.cpp rotates."""
    rows, columns = weights.shape
    return weights.reshape(heads, 2, -1, columns).transpose(0, 2, 1, 3).reshape(rows, columns)


def llama_tensors(path: Path, heads: dict[str, int]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Yield the checkpoint's tensors under Llama's names and in its layout."""
    for name, weights in tensors(path):
        kind = name.split(".")[-2]
        if kind in heads:
            yield name, interleave(weights, heads[kind])
        elif kind == "input_linear":
            gate, up = np.split(weights, 2)
            yield name.replace("shared_mlp.input_linear", "mlp.gate_proj"), gate
            yield name.replace("shared_mlp.input_linear", "mlp.up_proj"), up
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), weights


def write_vocabulary(out: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_text(encoding="utf-8"))
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    added: dict[str, int] = {
        token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    tokens = sorted(ids, key=ids.__getitem__)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("dbrx")
    out.add_token_list(tokens)
    out.add_token_types([added.get(token, gguf.TokenType.NORMAL) for token in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(ids["<|end_of_text|>"])
    out.add_eos_token_id(ids["<|end_of_text|>"])
    out.add_add_bos_token(False)
    out.add_chat_template((source / "chat_template.jinja").read_text(encoding="utf-8"))


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    layers: int = config["num_hidden_layers"]
    heads: dict[str, int] = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    out = gguf.GGUFWriter(target, "granite")
    out.add_block_count(layers)
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["shared_intermediate_size"])
    out.add_head_count(heads["q_proj"])
    out.add_head_count_kv(heads["k_proj"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_attention_scale(config["attention_multiplier"])
    out.add_embedding_scale(config["embedding_multiplier"])
    out.add_residual_scale(config["residual_multiplier"])
    out.add_logit_scale(config["logits_scaling"])
    write_vocabulary(out, source)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, layers)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, weights in llama_tensors(source / "model.safetensors", heads):
        stored = names.get_name(name, try_suffixes=(".weight",))
        if stored is None:
            sys.exit(f"{name} is not a tensor of a dense Granite model")
        if weights.ndim == 1:
            out.add_tensor(stored, weights)
        else:
            out.add_tensor(stored, gguf.quantize(weights, q8), raw_dtype=q8)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
