# SPDX-License-Identifier: MIT
"""Who is let in, and what everyone else is told. The device is a mock."""

import contextlib
import json
import os
import random
import shutil
import socket
import ssl
import stat
import subprocess
import time
import unittest
from datetime import datetime, timedelta
from pathlib import Path

import compiled
import ktap
import processes
from daemon import SEED, Daemon, mock_device
from exported import LISTEN, split

WELCOME = 1  # the kind of the host's first frame
UUID = "4b20d080-1b54-4048-85b3-a6a62d165c01"
# Its keys were made for this test, and open nothing else.
STORED = Path(__file__).with_name("stored-1")


class Credentials(unittest.TestCase):
    def setUp(self):
        self.host = self.enterContext(Daemon([mock_device()], LISTEN))
        self.host.env["XDG_RUNTIME_DIR"] = str(self.host.home)
        self.host.ok("create", "time-1of4", "--name", "a", "--persistent")
        self.credential = self.export("a")

    def export(self, *args):
        return json.loads(self.host.ok("export", *args))

    def address(self):
        """It changes with each start, since the port is the system's pick."""
        return self.host.request("hello")["result"]["listen"]

    def use(self, text):
        """Returns why it cannot be used, or nothing."""
        file = self.host.home / "credential"
        file.write_bytes(text)
        result = self.host.vgpuctl("run", "--remote", str(file), "--", "true")
        self.assertEqual(result.returncode, bool(result.stderr))
        return result.stderr

    def dial(self, credential=None, **changes):
        return self.use(json.dumps({**(credential or self.credential),
                                    "address": self.address(),
                                    **changes}).encode())

    def states(self):
        return {entry["id"]: entry["state"]
                for entry in self.host.query("credentials")}

    def test_it_is_off_by_default(self):
        self.host.configure("")
        self.host.ok("reload")
        self.assertIn("--listen", self.host.vgpuctl("export", "a").stderr)
        self.assertIn("cannot reach",
                      self.use(json.dumps(self.credential).encode()))
        self.host.stop()
        self.host.start("--listen", "127.0.0.1:0")
        self.assertEqual(self.dial(), "")

    def test_revoking_one_leaves_the_others(self):
        self.host.ok("create", "time-1of4", "--name", "b")
        second, other = self.export("a"), self.export("b")
        self.host.ok("revoke", self.credential["id"])
        self.assertIn("revoked", self.dial())
        self.assertEqual(self.dial(second), "")
        self.host.ok("revoke", "a")
        self.assertIn("revoked", self.dial(second))
        self.assertEqual(self.states(), {other["id"]: "valid"})
        self.assertIn("no credential", self.host.vgpuctl("revoke", "a").stderr)

    def test_it_does_not_open_an_heir_of_its_vgpu(self):
        uuid = self.host.query("show", "a")["uuid"]
        self.host.ok("destroy", "a")
        self.host.ok("create", "time-1of4", "--name", "a", "--uuid", uuid)
        self.assertIn("revoked", self.dial())

    def lose(self):
        """Makes and exports 'b', which then goes missing."""
        self.host.configure(LISTEN + "[profile own]\nmemory = 1G\n")
        self.host.ok("reload")
        self.host.ok("create", "own", "--name", "b", "--uuid", UUID,
                     "--persistent")
        credential = self.export("b")
        self.host.configure(LISTEN)
        self.host.reboot()
        return credential

    def test_destroying_a_missing_vgpu_revokes_it(self):
        credential = self.lose()
        self.host.ok("destroy", "b")
        self.assertNotIn(credential["id"], self.states())
        self.host.ok("create", "time-1of4", "--uuid", UUID)
        self.assertIn("revoked", self.dial(credential))

    def test_revoke_finds_a_missing_vgpu(self):
        credential = self.lose()
        self.assertEqual({c["vgpu"] for c in self.host.query("credentials")},
                         {"a", "b"})
        self.host.ok("revoke", "b")
        self.assertNotIn(credential["id"], self.states())

    def test_revoke_finds_the_uuid_of_a_vgpu_that_has_gone(self):
        self.host.ok("create", "time-1of4", "--uuid", UUID)
        credential = self.export(UUID)
        self.host.reboot()
        self.host.ok("revoke", UUID)
        self.assertNotIn(credential["id"], self.states())

    def test_however_a_vgpu_ends_its_heir_gets_nothing(self):
        def destroy():
            self.host.ok("destroy", UUID)

        def remove_its_file():
            (self.host.home / f"state/vgpus/{UUID}.json").unlink(True)
            self.host.reboot()

        def leave_a_cache():
            cache = compiled.cache_of(UUID, self.host.home / "state",
                                      bytes(self.host.home / "run"))
            cache.mkdir(parents=True)
            (cache / "kernel").touch()
            return cache / "kernel"

        dice, ended = random.Random(SEED), []
        for end in dice.sample([destroy, remove_its_file] * 3, 6):
            left = leave_a_cache()
            self.host.ok("create", "time-1of4", "--uuid", UUID,
                         *dice.choice([[], ["--persistent"]]))
            self.assertFalse(left.exists())
            for credential in ended:
                self.assertIn("revoked", self.dial(credential))
            ended.append(self.export(UUID))
            self.assertEqual(self.dial(ended[-1]), "")
            end()
        self.assertEqual(self.dial(), "")

    def test_a_create_that_is_refused_revokes_nothing(self):
        uuid = self.host.query("show", "a")["uuid"]
        file = self.host.home / f"state/vgpus/{uuid}.json"
        good = file.read_text()
        file.write_text("{")
        self.host.reboot()
        self.assertIn("is in the way", self.host.vgpuctl(
            "create", "time-1of4", "--uuid", uuid).stderr)
        file.unlink()
        self.assertIn("it needs", self.host.vgpuctl(
            "create", "time-1of4", "--uuid", uuid, "--memory", "1T").stderr)
        file.write_text(good)
        self.host.ok("reload")
        self.assertEqual(self.dial(), "")

    def shell(self, script, **options):
        return subprocess.run(
            ["sh", "-c", script, self.host.bin / "vgpuctl"], timeout=60,
            env=self.host.env, cwd=self.host.home, text=True,
            stderr=subprocess.PIPE, **options)

    def test_one_that_cannot_be_written_is_not_left_valid(self):
        reader, unread = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, unread)
        # ThreadSanitizer would write a file of its own in TMPDIR.
        for script in ("$0 export a >/dev/full", "$0 export a >&-",
                       "$0 export a",
                       "ulimit -f 0; TMPDIR=/dev/null $0 export a >file"):
            result = self.shell(script, stdout=unread)
            self.assertEqual(result.returncode, 1, script)
            self.assertIn("cannot write the credential", result.stderr)
            self.assertEqual(list(self.states()), [self.credential["id"]])

    def test_only_a_private_one_lasts_for_ever_by_default(self):
        for script, expires in [("$0 export a >file", False),
                                ("$0 export a | tee file", True),
                                ("$0 export a --expires never | tee file",
                                 False)]:
            result = self.shell(script, stdout=subprocess.DEVNULL)
            saved = json.loads((self.host.home / "file").read_text())
            self.assertEqual(bool(saved["expires"]), expires, script)
            self.assertEqual("expires" in result.stderr, expires, script)

    def test_an_expiry_is_a_length_of_time_or_a_date(self):
        for text, days in ("12w", 84), ("1y", 365):
            made = self.export("a", "--expires", text)["id"]
            entry, = (entry for entry in self.host.query("credentials")
                      if entry["id"] == made)
            self.assertEqual(datetime.fromisoformat(entry["expires"]) -
                             datetime.fromisoformat(entry["created"]),
                             timedelta(days))
        year = datetime.now().year + 2
        dated = self.export("a", "--expires", f"{year}-06-15")
        self.assertRegex(dated["expires"], f"{year}-06-(15T23:59|16T00:0)")
        for option, why in [("--expires=2001-06-30", "has passed"),
                            (f"--expires={year}-02-30", "YYYY-MM-DD"),
                            ('--address=a"b:1', "HOST:PORT"),
                            ("--address=a\n:1", "HOST:PORT")]:
            result = self.host.vgpuctl("export", "a", option)
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn(why, result.stderr)

    def test_it_and_a_revocation_outlast_a_reboot(self):
        revoked = self.export("a")
        self.host.ok("revoke", revoked["id"])
        self.host.reboot()
        self.assertEqual(self.dial(), "")
        self.assertIn("revoked", self.dial(revoked))

    def test_version_1_of_the_files_opens(self):
        self.host.stop()
        shutil.rmtree(self.host.home / "state")
        shutil.copytree(STORED / "state", self.host.home / "state")
        self.host.reboot()
        stored = json.loads((STORED / "credential.json").read_text())
        self.assertEqual(self.states(), {stored["id"]: "valid"})
        self.assertEqual(self.dial(stored), "")

    def test_each_end_refuses_a_stranger(self):
        with Daemon([mock_device()], LISTEN) as other:
            other.ok("create", "time-1of4", "--name", "a")
            foreign = json.loads(other.ok("export", "a"))
        self.assertIn("is not the vgpud that made", self.dial(foreign))
        self.assertIn("refuses", self.dial(key=foreign["key"],
                                           certificate=foreign["certificate"]))
        self.assertIn("key or certificate is damaged",
                      self.dial(key=foreign["key"]))

    def test_files_as_people_save_them(self):
        text = json.dumps(self.credential, indent=2).encode()
        for saved in (b"\xef\xbb\xbf" + text, text.replace(b"\n", b"\r\n"),
                      b"\n " + text + b"\n\n"):
            self.assertEqual(self.use(saved), "")

    def test_a_damaged_one_is_named(self):
        dice, text = random.Random(SEED), json.dumps(self.credential).encode()
        for damaged in (b"", b"[]", dice.randbytes(500),
                        *(text[:dice.randrange(len(text))] for _ in range(9))):
            self.assertRegex(self.use(damaged), "credential.* damaged.*export")
        for field in ("key", "certificate", "server_certificate") * 5:
            pem = self.credential[field]
            at = dice.choice([at for at in range(50, len(pem) - 35)
                              if pem[at] != "\n"])
            changed = pem[:at] + "AB"[pem[at] == "A"] + pem[at + 1:]
            self.assertRegex(self.dial(**{field: changed}), "is damaged")
        self.assertIn("HOST:PORT", self.dial(address="nowhere"))
        self.assertIn("newer", self.dial(version=2))
        self.assertIn("too large", self.use(b" " * (1 << 20)))

    def test_damaged_state_is_kept_and_lets_nobody_in(self):
        folder = self.host.home / "state/remote"
        grant, = folder.rglob(f"{self.credential['id']}.json")
        grant.write_text(grant.read_text().replace("expires", "expire"))
        self.assertIn("refuses", self.dial())
        self.assertEqual(self.states(), {self.credential["id"]: "damaged"})
        self.host.stop()
        identity = folder / "identity.json"
        for text in identity.read_text().replace("MC4C", "AAAA"), "{":
            identity.write_text(text)
            result = subprocess.run(self.host.command(), env=self.host.env,
                                    capture_output=True, text=True, timeout=60)
            self.assertRegex(result.stderr, "identity.json: it is damaged")
            self.assertEqual(identity.read_text(), text)

    def test_keys_are_private(self):
        file = self.host.home / "saved"
        with open(file, "w") as output:
            subprocess.run([self.host.bin / "vgpuctl", "export", "a"],
                           env=self.host.env, stdout=output, check=True)
        for path in file, self.host.home / "state/remote":
            self.assertFalse(stat.S_IMODE(path.stat().st_mode) & 0o077)
        key = self.credential["key"].splitlines()[1]
        for path in (self.host.home / "state").rglob("*.json"):
            self.assertNotIn(key, path.read_text().replace("\\/", "/"))

    def test_only_a_manager_exports(self):
        if os.geteuid():
            self.skipTest("needs root, to be another user")
        self.host.ok("create", "time-1of4", "--name", "b", "--owner", "nobody")
        for args in ("export", "b"), ("credentials",), ("revoke", "a"):
            result = self.host.vgpuctl(*args, user=65534, group=65534,
                                       extra_groups=[])
            self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertEqual(len(self.states()), 1)

    def context(self, certified, version=ssl.TLSVersion.TLSv1_3):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.maximum_version = version
        if certified:
            file = self.host.home / "client.pem"
            file.write_text(self.credential["key"] +
                            self.credential["certificate"])
            context.load_cert_chain(file)
        return context

    def greeting(self, version, certified):
        context = self.context(certified, version)
        with socket.create_connection(split(self.address()), 60) as plain, \
                context.wrap_socket(plain) as link:
            return link.recv(16)

    def test_only_tls_1_3_with_a_certificate_is_answered(self):
        self.assertEqual(self.greeting(ssl.TLSVersion.TLSv1_3, True)[0],
                         WELCOME)
        with self.assertRaises(OSError):
            self.greeting(ssl.TLSVersion.TLSv1_2, True)
        with self.assertRaises(OSError):
            self.greeting(ssl.TLSVersion.TLSv1_3, False)

    def relays(self):
        return len(set(processes.descendants(self.host.process.pid)) -
                   {self.host.mediator()})

    def test_the_first_of_a_burst_gets_its_three_seconds(self):
        address, context = split(self.address()), self.context(True)
        start, answer = time.monotonic(), b""
        first, *_ = [self.enterContext(socket.create_connection(address, 60))
                     for _ in range(140)]
        ktap.wait_for(lambda: self.relays() >= 127, "vgpud to have taken them")
        with contextlib.suppress(OSError), context.wrap_socket(first) as link:
            answer = link.recv(1)
        self.assertTrue(answer == bytes([WELCOME]) or
                        time.monotonic() - start > 3)

    def test_idle_strangers_are_bounded_and_keep_nobody_out(self):
        address = split(self.address())
        for _ in range(140):
            self.enterContext(socket.create_connection(address, 60))
        self.assertEqual(self.dial(), "")
        ktap.wait_for(lambda: self.relays() <= 128,
                      "the oldest to have been ended", 5)


if __name__ == "__main__":
    ktap.main()
