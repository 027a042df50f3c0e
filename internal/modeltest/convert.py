"""Convert a SmolLM2 checkpoint to the GGUF file that llama.cpp serves.

Usage: convert.py CHECKPOINT_DIR OUTPUT

llama.cpp's own converter is not in its packages and needs PyTorch. This one
needs only gguf and numpy, and knows only this family of models.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

# The model's own template has no place for tools. This is the same ChatML, with
# tools in the form that llama.cpp can detect, enforce and parse.
TEMPLATE = r"""
{%- if tools -%}
{{ '<|im_start|>system\nYou can call these tools:\n' }}
{%- for tool in tools -%}{{ (tool | tojson) + '\n' }}{%- endfor -%}
{{ 'To call one, answer:\n<tool_call>\n{"name": NAME, "arguments": OBJECT}\n</tool_call><|im_end|>\n' }}
{%- endif -%}
{%- for m in messages -%}
{{ '<|im_start|>' + ('user' if m.role == 'tool' else m.role) + '\n' }}
{%- if m.role == 'tool' -%}{{ 'The tool returned: ' }}{%- endif -%}
{{ m.content or '' }}
{%- for call in m.tool_calls or [] -%}
{{ '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' + (call.function.arguments | tojson) + '}\n</tool_call>' }}
{%- endfor -%}
{{ '<|im_end|>\n' }}
{%- endfor -%}
{%- if add_generation_prompt -%}{{ '<|im_start|>assistant\n' }}{%- endif -%}
""".strip()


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


def write_vocabulary(out: gguf.GGUFWriter, path: Path) -> None:
    tokenizer = json.loads(path.read_text(encoding="utf-8"))
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.__getitem__)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    out.add_bos_token_id(ids["<|im_start|>"])
    out.add_eos_token_id(ids["<|im_end|>"])
    out.add_add_bos_token(False)
    out.add_chat_template(TEMPLATE)


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    layers: int = config["num_hidden_layers"]
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    out = gguf.GGUFWriter(target, "llama")
    out.add_block_count(layers)
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads["q_proj"])
    out.add_head_count_kv(heads["k_proj"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    write_vocabulary(out, source / "tokenizer.json")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, weights in tensors(source / "model.safetensors"):
        if (count := heads.get(name.split(".")[-2])) is not None:
            weights = interleave(weights, count)
        stored = weights if weights.ndim == 1 else weights.astype(np.float16)
        out.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
