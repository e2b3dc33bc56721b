"""A small chat model on this machine, for `holdfast in-context`. Decoding is greedy.

python benchmarks/serve_chat.py MODEL PORT
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

MOST_NEW_TOKENS = 10


class Chat:
    """Keeps its work on the start that a prompt shares with the one before."""

    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
        self.cache, self.previous = DynamicCache(), []

    def reply(self, messages: list) -> str:
        prompt = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        tokens = prompt["input_ids"][0].tolist()
        alike = [new == old for new, old in zip(tokens[:-1], self.previous, strict=False)]
        if shared := [*alike, False].index(False):
            self.cache.crop(shared - self.cache.get_seq_length())
        else:
            self.cache = DynamicCache()
        self.previous = tokens
        output = self.model.generate(
            **prompt, past_key_values=self.cache, do_sample=False, max_new_tokens=MOST_NEW_TOKENS
        )
        return self.tokenizer.decode(output[0, len(tokens) :], skip_special_tokens=True)


def main(name: str, port: str) -> None:
    chat = Chat(name)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            message = {"role": "assistant", "content": chat.reply(request["messages"])}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
