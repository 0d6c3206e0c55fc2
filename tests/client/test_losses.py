"""Counts of lost entries stay exact when many processes keep them, and one reports them."""

import multiprocessing

from vlog.client.losses import Losses


def lose(folder, count):
    for _ in range(count):
        Losses(folder, "a").add()


def test_counting_and_reporting_at_once(tmp_path):
    context = multiprocessing.get_context("forkserver")
    losers = [context.Process(target=lose, args=(tmp_path, 100)) for _ in range(3)]
    for process in losers:
        process.start()
    losses, told, running = Losses(tmp_path), {}, True
    while running:
        running = any(process.is_alive() for process in losers)
        losses.close_accounts()
        for account in losses.accounts("counted"):
            assert told.setdefault(account.id, account) == account
            losses.reported(account)
    assert (sum(account.dropped for account in told.values()), list(tmp_path.iterdir())) == (300, [])


def test_a_call_that_was_never_spooled_counts_once_it_is_due(tmp_path):
    losses = Losses(tmp_path, "a")
    losses.began("due", "session", 1)
    losses.began("later", "session", 2**50)
    losses.began("this process's")
    losses.count_abandoned()
    assert [account.dropped for account in losses.accounts()] == [1]
    losses.settled("this process's")
    losses.count_abandoned("session")
    assert ([account.dropped for account in losses.accounts()], len(list(tmp_path.iterdir()))) == ([2], 1)
