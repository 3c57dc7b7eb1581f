"""The authors' release in miniature, laid out as on the hub, and a hub that serves it on loopback."""

import hashlib
import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import torch
from safetensors.torch import load_file, save_file
from transformers import T5Tokenizer, UMT5Config, UMT5EncoderModel

from vrgbx.golden import GOLDEN

RENDERERS, WAN, TEXT = "aleafy/V-RGBX", "Wan-AI/Wan2.1-T2V-1.3B", "Wan-AI/Wan2.1-T2V-1.3B-Diffusers"
PIECES = ["<pad>", "</s>", "<unk>", "▁", "#", "al", "bedo", "normal", "material", "ir", "radi", "ance", "rgb"]
COMMIT = "0123456789" * 4


def make_release(root):
    """Returns the text encoder and its tokenizer."""
    for repository in (RENDERERS, WAN):
        (root / repository).mkdir(parents=True)
    for renderer in GOLDEN.glob("vrgbx_*"):
        shutil.copy(renderer, root / RENDERERS)
    torch.save(load_file(GOLDEN / "vae.safetensors"), root / WAN / "Wan2.1_VAE.pth")
    (root / WAN / "diffusion_pytorch_model.safetensors").write_text("not needed")

    tokenizer = T5Tokenizer(vocab=[(piece, -1.0) for piece in PIECES], extra_ids=0)
    tokenizer.save_pretrained(root / TEXT / "tokenizer")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = UMT5Config(vocab_size=len(PIECES), d_model=32, d_kv=8, d_ff=48, num_layers=2, num_heads=4)
        encoder = UMT5EncoderModel(config).eval()
        for parameter in encoder.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
    # As Wan publishes it: the table is stored once, but the config says that it is not tied.
    folder = root / TEXT / "text_encoder"
    folder.mkdir()
    save_file(dict(encoder.named_parameters()), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config.to_dict() | {"tie_word_embeddings": False}))
    return encoder.bfloat16(), tokenizer


def with_wans_names(encoder):
    tensors = {"token_embedding": encoder.shared, "norm": encoder.encoder.final_layer_norm}
    for index, block in enumerate(encoder.encoder.block):
        attention, feed_forward = block.layer[0].SelfAttention, block.layer[1].DenseReluDense
        layers = {
            **{f"attn.{name}": getattr(attention, name) for name in "qkvo"},
            "pos_embedding.embedding": attention.relative_attention_bias,
            "norm1": block.layer[0].layer_norm,
            "norm2": block.layer[1].layer_norm,
            "ffn.gate.0": feed_forward.wi_0,
            "ffn.fc1": feed_forward.wi_1,
            "ffn.fc2": feed_forward.wo,
        }
        tensors |= {f"blocks.{index}.{name}": layer for name, layer in layers.items()}
    return {f"{name}.weight": layer.weight.data for name, layer in tensors.items()}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        path = unquote(urlsplit(self.path).path).removeprefix("/api/models")
        owner, name, action, _, file = [*path[1:].split("/", 4), "", "", "", ""][:5]
        folder = self.server.root / owner / name
        status, body = 200, b""
        if not name or not folder.is_dir():
            status = 404
        elif action == "resolve":
            body = (folder / file).read_bytes()
            self.server.fetched += [file] * (self.command == "GET")
        else:
            files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
            tree = [{"type": "file", "path": n, "size": p.stat().st_size, "oid": COMMIT} for n, p in files.items()]
            about = {"id": f"{owner}/{name}", "sha": COMMIT, "siblings": [{"rfilename": n} for n in files]}
            body = json.dumps(tree if action == "tree" else about).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@contextmanager
def serving(root):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.fetched = root, []
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        try:
            yield server
        finally:
            server.shutdown()
