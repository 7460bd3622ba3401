# SPDX-License-Identifier: MIT
"""A tenant's quota is its device's memory."""

import unittest

import ktap
from tenant import Tenant, serve

MIB = 1 << 20
SUCCESS = "0"
MEM_OBJECT_ALLOCATION_FAILURE = "-4"
INVALID_BUFFER_SIZE = "-61"


def setUpModule():
    unittest.enterModuleContext(serve())


class Quota(unittest.TestCase):
    def setUp(self):
        self.tenant = self.enterContext(Tenant("time-1of4", "--memory", "64M"))

    def client(self, tenant=None):
        return self.enterContext((tenant or self.tenant).holder())

    def fill(self, ask, buffers):
        for _ in range(buffers):
            self.assertEqual(ask("alloc 16"), SUCCESS)
        self.assertEqual(ask("alloc 16"), MEM_OBJECT_ALLOCATION_FAILURE)

    def test_a_tenant_sees_its_quota_and_goes_on_past_it(self):
        ask = self.client()
        memory, largest = map(int, ask("sizes").split())
        self.assertEqual(memory, 64 * MIB)
        self.assertLessEqual(largest, memory)
        self.assertEqual(ask("alloc 65"), INVALID_BUFFER_SIZE)

        self.fill(ask, 4)
        self.assertEqual(self.tenant["memory_used_bytes"], 64 * MIB)
        self.assertEqual(ask("check"), SUCCESS)
        self.assertEqual(ask("free"), SUCCESS)
        self.fill(ask, 1)
        self.assertEqual(ask("check"), SUCCESS)

    def test_processes_share_a_quota_and_neighbours_do_not(self):
        neighbour = self.enterContext(Tenant("time-1of4", "--memory", "32M"))
        first, second, other = map(self.client, (None, None, neighbour))
        self.assertEqual(first("alloc 16"), SUCCESS)
        self.fill(second, 3)
        self.fill(other, 2)

        self.assertEqual(first("free"), SUCCESS)
        ktap.wait_for(lambda: self.tenant["memory_used_bytes"] == 48 * MIB,
                      "an idle process's freed memory to come back")
        self.fill(second, 1)

    def test_a_changed_quota_holds_at_once_and_loses_nothing(self):
        ask = self.client()
        self.fill(ask, 4)
        self.tenant.set("--memory", "32M")
        self.assertEqual(ask("free"), SUCCESS)
        self.fill(ask, 0)
        self.assertEqual(ask("check"), SUCCESS)
        self.tenant.set("--memory", "96M")
        self.fill(ask, 3)


if __name__ == "__main__":
    ktap.main()
