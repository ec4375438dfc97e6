"""Threads that wait for a connection get one in the order that they came."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from vfs.backends import SqlStore
from vfs.errors import StoreUnavailableError


def pool_of_one(url, timeout):
    return SqlStore(f"{url}?pool_size=1&timeout={timeout}")._database._pool


def test_a_thread_that_returns_a_connection_does_not_take_it_from_those_waiting(sqlite_url):
    pool, served = pool_of_one(sqlite_url, 60), []

    def use(name):
        connection = pool.take()
        served.append(name)
        pool.give_back(connection, usable=True)

    held = pool.take()
    with ThreadPoolExecutor(5) as threads:
        for number in range(5):
            threads.submit(use, number)
            while len(pool._waiting) <= number:
                time.sleep(0.001)
        pool.give_back(held, usable=True)
        use("again")
    assert served == [0, 1, 2, 3, 4, "again"]


def test_a_thread_that_gave_up_waiting_costs_the_pool_nothing(sqlite_url):
    pool = pool_of_one(sqlite_url, 0.05)
    held = pool.take()
    with pytest.raises(StoreUnavailableError, match="stayed busy"):
        pool.take()
    pool.give_back(held, usable=True)
    assert pool.take() is held
    pool.give_back(held, usable=True)
