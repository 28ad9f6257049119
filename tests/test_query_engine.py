import pytest

from nadya.query.engine import Cancelled, Database, Input, Query, QueryCycle


@Input
def number(database, name):
    return 0


@Query
def parity(database, name):
    return number(database, name) % 2


@Query
def chosen(database, _):
    return parity(database, "a") if parity(database, "switch") else 10 // number(database, "b")


@Query
def circular(database, key):
    return circular(database, key)


@pytest.fixture
def database():
    database = Database()
    database.set(number, "switch", 1)
    database.keep(chosen, None)
    database.ran = []
    database.on_execute = lambda name, key: database.ran.append(name)
    return database


def test_an_equal_result_stops_the_change(database):
    chosen(database, None)
    database.ran.clear()
    database.set(number, "a", 2)
    assert chosen(database, None) == 0
    assert database.ran == ["parity"]


def test_what_is_no_longer_read_is_forgotten(database):
    database.set(number, "b", 5)
    chosen(database, None)
    size = len(database)
    database.set(number, "switch", 0)
    assert chosen(database, None) == 2
    assert len(database) == size - 2
    database.forget(chosen, None)
    assert len(database) == 2


def test_an_exception_lasts_until_its_cause_changes(database):
    database.set(number, "switch", 0)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            chosen(database, None)
    database.set(number, "b", 5)
    assert chosen(database, None) == 2


def test_cancelling_keeps_finished_work(database):
    database.should_cancel = lambda: database.ran.count("parity") == 1
    with pytest.raises(Cancelled):
        chosen(database, None)
    database.should_cancel = lambda: False
    database.ran.clear()
    assert chosen(database, None) == 0
    assert database.ran == ["chosen", "parity", "number"]


def test_a_cycle_is_an_error(database):
    with pytest.raises(QueryCycle):
        circular(database, None)
