"""Headless Chromium, driven over its debugging pipe."""

import base64
import json
import os
import re
import subprocess

from daemons import wait_until

FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run "
    "--disable-background-networking --disable-component-update --no-proxy-server "
    "--hide-scrollbars --remote-debugging-pipe "
    "--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'"
)


class PageLeft(Exception):
    """The page was loading again when a call reached it."""


class Browser:
    """One tab. `events` holds all that the tab has reported."""

    def __init__(self, profile):
        script = f'exec chromium {FLAGS} --user-data-dir="$0" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        self.process = subprocess.Popen(
            ["sh", "-c", script, profile], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.unread, self.events, self.last_id, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.resize(1280, 2000)

    def close(self):
        self.process.stdin.close()
        self.process.wait(60)
        self.process.stdout.close()

    def receive(self):
        while b"\0" not in self.unread:
            chunk = os.read(self.process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium has gone"
            self.unread += chunk
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **params):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.last_id:
            self.events.append(reply)
        if re.search("navigated|context", reply.get("error", {}).get("message", "")):
            raise PageLeft(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def reported(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def text(self, selector):
        """What can be seen of the matching elements."""
        return self.evaluate(
            f"[...document.querySelectorAll({selector!r})]"
            ".filter(one => one.checkVisibility()).map(one => one.innerText).join('\\n')"
        )

    def wait_for(self, selector, words):
        def is_there():
            try:
                return words in self.text(selector)
            except PageLeft:
                return False

        wait_until(is_there, pause=0.05)

    def centre(self, selector, words=""):
        return self.evaluate(f"""{{
            const found = [...document.querySelectorAll({selector!r})]
                .find(one => one.innerText.includes({words!r}));
            found.scrollIntoView({{ block: "nearest" }});
            const box = found.getBoundingClientRect();
            ({{ x: box.x + box.width / 2, y: box.y + box.height / 2 }});
        }}""")

    def click(self, selector, words=""):
        place = self.centre(selector, words)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def enter(self, selector, text):
        """Types into a field, and presses Enter."""
        self.evaluate(f"document.querySelector({selector!r}).focus()")
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r", windowsVirtualKeyCode=13)

    def drop(self, path, selector, words=""):
        place = self.centre(selector, words)
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            self.call("Input.dispatchDragEvent", type=kind, data=data, **place)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
