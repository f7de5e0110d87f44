"""Posts SIZE bytes to URL with TOKEN, and prints the error that comes back."""

import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

url, token, size = sys.argv[1:]
request = Request(url, bytes(int(size)), {"Authorization": f"Bearer {token}"})
try:
    build_opener(ProxyHandler({})).open(request)
except HTTPError as error:
    print(error.read().decode())
