import gc
import sys
import weakref

from nadya_ls.collector import Collector


class Ring:
    def __init__(self, blocks):
        self.itself, self.held = self, [str(number) for number in range(blocks)]


def test_a_burst_of_edits_leaves_few_objects_to_look_at():
    collector, results, young = Collector(), [], []
    gc.disable()
    try:
        for _ in range(100):
            collector.before_edit()
            results.append([[] for _ in range(1_000)])
            young.append(len(gc.get_objects(0)))
    finally:
        gc.enable()
    assert max(young[10:]) < 10_000


def test_a_large_cycle_that_grew_old_is_freed_at_the_next_rest():
    collector = Collector()
    collector.rest()
    ring = Ring(sys.getallocatedblocks() // 2)
    gc.collect()
    watched = weakref.ref(ring)
    del ring
    collector.rest()
    assert watched() is None
