"""Every command of a test's site. Usage: site_command.py SOCKET WORD..., which the test answers."""

import json
import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        connection.sendall(json.dumps(sys.argv[2:]).encode() + b"\n")
        status, output = json.load(connection.makefile())
    print(output, end="")
    sys.exit(status)
