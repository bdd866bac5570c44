"""Requests to `kohort view`, and the packets that it responds with."""

import http.client
import json
from urllib.parse import urlsplit

import numpy as np

from support.program import TIMEOUT_SECONDS


def send_request(server_url, route="", method="GET", path=None, **headers):
    """Returns the response's status and body. `path` is sent without normalization."""
    url = urlsplit(server_url)
    connection = http.client.HTTPConnection(url.hostname, url.port, timeout=TIMEOUT_SECONDS)
    connection.request(method, path or url.path + route, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def fetch_packet(server_url, route):
    status, body = send_request(server_url, route)
    assert status == 200, body
    start = 8 + int.from_bytes(body[:8], "little")
    types = {"u8": "u1", "u32": "<u4", "f32": "<f4", "f64": "<f8"}

    def decode_array(value):
        return np.frombuffer(body, types[value["$array"]], value["length"], start + value["offset"])

    return json.loads(body[8:start], object_hook=lambda value: decode_array(value) if "$array" in value else value)


def get_columns(frame):
    return {column["name"]: column["values"] for column in frame["columns"]}
