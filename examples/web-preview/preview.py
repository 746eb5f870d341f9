"""Runs app.py in a sandbox, and prints the address at which a browser can open it."""

import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from e2b import Sandbox


def main() -> None:
    with Sandbox.create(timeout=3600) as sandbox:
        sandbox.files.write("app.py", Path(__file__).with_name("app.py").read_bytes())
        app = sandbox.commands.run("python3 app.py", background=True, timeout=0)
        for stdout, stderr, _ in app:
            sys.stderr.write(stderr or "")
            if stdout:
                break
        else:
            sys.exit("The app ended before it listened.")
        app.disconnect()

        scheme = urlsplit(os.environ["E2B_SANDBOX_URL"]).scheme
        print(f"Open {scheme}://{sandbox.get_host(8000)}")
        input("Press Enter to delete the sandbox. ")


if __name__ == "__main__":
    main()
