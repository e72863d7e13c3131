#!/usr/bin/env python3
"""catalogue.py PROGRAM [CASE...]: two instances of the example service on one Redis."""

import http.client
import json
import signal
import subprocess
import sys
import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from stage import Instance, Stage, wait_until

PROGRAM = sys.argv.pop(1)
TEA = "/products/tea"
NEVER = ("--gather-ms", "3600000")


def put(instance: Instance, price: int, path: str = TEA, name: str = "Tea") -> int:
    body = json.dumps({"name": name, "price_cents": price}).encode()
    return instance.request("PUT", path, body).status


def price(instance: Instance, path: str = TEA) -> int | None:
    response = instance.request("GET", path)
    assert response.status in (200, 404), response
    return json.loads(response.body).get("price_cents")


def products(instance: Instance, metric: str) -> float:
    return instance.metric(f"l1cache_source_{metric}_total", "products")


class Catalogue(unittest.TestCase):
    def setUp(self) -> None:
        self.stage = Stage(PROGRAM)
        self.addCleanup(self.stage.close)

    def tearDown(self) -> None:
        """A sanitizer's report also shows in the status."""
        for instance in self.stage.instances:
            if instance.process.poll() is None:
                instance.stop()
            self.assertEqual(instance.process.returncode, 0)

    def hold_in_l1(self, instance: Instance, expected: int) -> None:
        hits = products(instance, "l1_hits")
        wait_until(
            lambda: price(instance) == expected and products(instance, "l1_hits") > hits, "it hits"
        )

    def test_writes_through_one_instance_show_in_the_other(self) -> None:
        one, other = self.stage.start(), self.stage.start()
        self.assertIsNone(price(other))
        self.assertEqual((products(other, "filtered"), products(other, "loads")), (1, 0))

        self.assertEqual(put(one, 100), 201)
        self.assertEqual(price(one), 100)
        self.hold_in_l1(other, 100)
        self.assertEqual(put(one, 200), 200)
        self.hold_in_l1(other, 200)
        self.assertEqual(self.stage.sql("SELECT * FROM products"), [("tea", "Tea", 200)])

        self.hold_in_l1(one, 200)
        self.assertEqual(other.request("DELETE", TEA).status, 204)
        self.assertIsNone(price(other))
        wait_until(lambda: price(one) is None, "the deletion shows")
        self.assertEqual(one.request("DELETE", TEA).status, 404)
        self.assertEqual(self.stage.sql("SELECT * FROM products"), [])

    def test_views_from_all_instances_reach_sqlite_exactly_and_outlast_a_restart(self) -> None:
        fleet = [self.stage.start("--gather-ms", ms) for ms in ("0", "5", NEVER[1])]
        put(fleet[0], 100)
        for instance in fleet:
            wait_until(lambda: instance.request("HEAD", TEA).status == 200, "the product shows")
        with ThreadPoolExecutor(6) as pool:
            self.assertEqual(list(pool.map(price, fleet * 100)), [100] * 300)
        wait_until(lambda: fleet[0].request("GET", TEA + "/views").body == b'{"views":200}', "200")
        self.assertEqual([instance.stop() for instance in fleet], [0, 0, 0])
        self.assertEqual(self.stage.sql("SELECT id, total FROM views"), [("tea", 300)])

        self.stage.kill_redis()
        self.stage.start_redis()
        again = self.stage.start()
        self.assertEqual((price(again), products(again, "loads")), (100, 1))
        self.assertEqual(again.stop(signal.SIGINT), 0)
        self.assertEqual(self.stage.sql("SELECT id, total FROM views"), [("tea", 301)])

    def test_a_stop_under_load_keeps_the_view_of_each_answer(self) -> None:
        instance = self.stage.start(*NEVER)
        put(instance, 100)
        answers: list[int | None] = []

        def read_until_refused() -> None:
            with suppress(OSError, http.client.HTTPException):
                while True:
                    answers.append(price(instance))

        with ThreadPoolExecutor(4) as pool:
            for _ in range(4):
                pool.submit(read_until_refused)
            wait_until(lambda: len(answers) > 100, "the load has begun")
            self.assertEqual(instance.stop(), 0)
        ((stored,),) = self.stage.sql("SELECT total FROM views")
        self.assertIn(stored - len(answers), range(4 + 1))  # each may have missed its last answer

    def test_it_serves_while_redis_is_down_and_recovers_its_views_and_filter(self) -> None:
        instance = self.stage.start(*NEVER)
        put(instance, 100)
        self.stage.kill_redis()
        self.assertEqual((put(instance, 200), price(instance)), (200, 200))
        refusal = instance.request("GET", TEA + "/views")
        self.assertEqual((refusal.status, refusal.headers["Retry-After"]), (503, "1"))
        self.stage.start_redis()

        def filters_again() -> bool:
            unknown = f"/products/{uuid.uuid4()}"
            return price(instance, unknown) is None and products(instance, "filtered") > 0

        wait_until(filters_again, "the filter that Redis lost has been rebuilt")
        self.assertEqual(instance.stop(), 0)
        self.assertEqual(self.stage.sql("SELECT total FROM views"), [(1,)])

    def test_imported_rows_pass_the_filter_after_sighup(self) -> None:
        instance = self.stage.start("--no-l1")
        self.stage.sql("INSERT INTO products VALUES ('tea', 'Tea', 100)")
        self.assertIsNone(price(instance))
        instance.process.send_signal(signal.SIGHUP)
        wait_until(lambda: price(instance) == 100, "the filter has the row")
        self.assertEqual([price(instance), price(instance)], [100, 100])
        self.assertEqual((products(instance, "loads"), products(instance, "l1_hits")), (1, 0))

    def test_bad_requests_get_their_status_and_change_nothing(self) -> None:
        instance = self.stage.start()
        name = "'); DROP TABLE products; -- \"é\\u0000\n"
        self.assertEqual(put(instance, 10**12, name=name), 201)
        good = b'{"name": "x", "price_cents": 1}'
        bad = [b"", b"[]", good[:-1], good + b"x", good + b"\0", b"[" * 4000]
        bad += [good.replace(b"x", x) for x in (b"", b"x" * 201, b"\xff", b"a\\u0000b")]
        bad += [good.replace(b"1", x) for x in (b"-1", b"1.5", b'"1"', b"1e13", b"1e999")]
        for body in bad:
            self.assertEqual(instance.request("PUT", TEA, body).status, 400, body)
        self.assertEqual(instance.request("PUT", TEA, good, "text/plain").status, 415)
        self.assertEqual(instance.request("PUT", TEA, good + b" " * 4096).status, 413)
        self.assertEqual(instance.request("PUT", TEA, [b" " * 999] * 99 + [good]).status, 413)
        for path in ("/", "/products/", TEA + "%00", TEA + "/", TEA + "a" * 62):
            self.assertEqual(instance.request("PUT", path, good).status, 404, path)
        self.assertEqual(instance.request("GET", "/products/none/views").status, 404)
        refusal = instance.request("POST", "/metrics")
        self.assertEqual((refusal.status, refusal.headers["Allow"]), (405, "GET, HEAD"))
        self.assertEqual(json.loads(instance.request("GET", TEA).body)["name"], name)
        self.assertEqual(self.stage.sql("SELECT * FROM products"), [("tea", name, 10**12)])

        self.stage.sql("ALTER TABLE products RENAME TO gone")
        self.assertEqual(put(instance, 1), 503)

    def test_prometheus_accepts_the_metrics(self) -> None:
        text = self.stage.start().request("GET", "/metrics").body
        self.assertIn(b"\ncatalogue_uncounted_views_total 0\n", text)
        subprocess.run(["promtool", "check", "metrics"], input=text, check=True)

    def test_a_bad_setting_is_named(self) -> None:
        for option, value in (("--port", "70000"), ("--address", "here"), ("--threads", "x")):
            run = subprocess.run(self.stage.command(option, value), capture_output=True, text=True)
            self.assertNotEqual(run.returncode, 0)
            self.assertIn(f"'{value}'", run.stderr)


if __name__ == "__main__":
    unittest.main()
