# SPDX-License-Identifier: MIT
"""The module's part in paging, with the test as the workers."""

import chardev
import kernel
import ktap
from chardev import refused
from kernel import MIB


class Paging(kernel.DeviceTest):
    def overcommit(self, **changes):
        self.link.call("DEVICE_ADD", **kernel.device(
            overcommit_bytes=1024 * MIB, **changes))

    def holder(self, name, mib):
        vgpu = self.vgpu(name, profile_name="time-1of1")
        client, worker = vgpu.connect()
        worker.call(chardev.CHARGE_BUFFER, mib * MIB, 0)
        return vgpu, client, worker

    def obey(self, worker, order, answer="PAGED"):
        ktap.wait_for(lambda: worker.order() == order, f"order {order}")
        worker.report(answer, order)

    def test_room_goes_to_whoever_has_work(self):
        self.overcommit()
        (a, _, first), (b, _, second) = map(self.holder, "ab", (800, 900))
        self.assertEqual(b["memory_resident_bytes"], 0)
        second.report("WANT")
        self.assertFalse(second.status()[1])
        self.obey(first, 1)
        self.assertTrue(second.status()[1])
        self.assertEqual((a["memory_resident_bytes"], a["memory_used_bytes"],
                          b["memory_resident_bytes"]),
                         (0, 800 * MIB, 900 * MIB))
        first.report("WANT")
        second.close()
        self.assertFalse(first.status()[1])
        self.obey(first, 2)
        self.assertTrue(first.status()[1])
        self.assertEqual(a["paged_bytes"], 1600 * MIB)

    def test_the_budget_bounds_allocations_and_suspensions(self):
        self.overcommit(paging_bytes=500 * MIB)
        (a, _, first), (b, _, second) = map(self.holder, "ab", (400, 400))
        with refused("ENOMEM"):
            second.call(chardev.CHARGE_BUFFER, 400 * MIB, 0)
        a.call("SUSPEND")
        with refused("ENOMEM"):
            b.call("SUSPEND")
        self.obey(first, 1, "PAGING_FAILED")
        self.assertIsNone(a["suspended"])
        self.obey(first, 2)
        b.call("SUSPEND")
        self.assertEqual((b["suspended"], b["paging"]), (b"", b""))
        self.obey(second, 1)
        self.assertEqual((b["paging"], b["memory_resident_bytes"]), (None, 0))
        b.call("RESUME")
        self.obey(second, 2)
        self.assertEqual(b["memory_resident_bytes"], 400 * MIB)

    def test_a_worker_that_ignores_its_order_is_hung(self):
        self.overcommit(hang_ms=50)
        (_, client, _), (_, _, rival) = map(self.holder, "ab", (800, 900))
        rival.report("WANT")
        self.assertTrue(client.ends_as("HUNG"))

    def test_only_an_administrator_suspends(self):
        vgpu = self.vgpu()
        for command in "SUSPEND", "RESUME":
            with kernel.unprivileged(), refused("EPERM"):
                vgpu.call(command)


if __name__ == "__main__":
    ktap.main()
