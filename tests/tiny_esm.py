"""A small ESM-2 with seeded random weights, in the model hub's layout."""

import json

import numpy as np
from safetensors.numpy import save_file

LAYERS, HEADS, WIDTH = 2, 4, 32


def create_tiny_weights(seed=0):
    shapes = {
        "embeddings.word_embeddings.weight": (33, WIDTH),
        "contact_head.regression.weight": (1, LAYERS * HEADS),
        "contact_head.regression.bias": (1,),
    }
    parts = {"encoder.emb_layer_norm_after": (WIDTH,)}
    for layer in range(LAYERS):
        for name, shape in {
            "attention.LayerNorm": (WIDTH,),
            "attention.self.query": (WIDTH, WIDTH),
            "attention.self.key": (WIDTH, WIDTH),
            "attention.self.value": (WIDTH, WIDTH),
            "attention.output.dense": (WIDTH, WIDTH),
            "LayerNorm": (WIDTH,),
            "intermediate.dense": (4 * WIDTH, WIDTH),
            "output.dense": (WIDTH, 4 * WIDTH),
        }.items():
            parts[f"encoder.layer.{layer}.{name}"] = shape
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.RandomState(seed)  # Its stream is frozen across NumPy's versions.
    weights = {name: 0.5 * rng.standard_normal(shape) for name, shape in shapes.items()}
    weights["contact_head.regression.bias"] -= 4  # Most pairs are not in contact.
    weights["contact_head.regression.weight"] *= 8
    return {f"esm.{name}": array.astype(np.float32) for name, array in weights.items()}


def write_tiny_esm(directory, seed=0):
    directory.mkdir(parents=True, exist_ok=True)
    config = {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    (directory / "config.json").write_text(json.dumps(config))
    save_file(create_tiny_weights(seed), directory / "model.safetensors")
    return directory
