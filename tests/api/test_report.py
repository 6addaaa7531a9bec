from bernstein.core import events as ev
from bernstein.journal.disk import Folder
from bernstein.runtime.report import report_of
from tests.core.driver import Driver, task


def test_a_runs_time_leaves_out_how_long_it_lay_stopped_or_killed(tmp_path):
    driver = Driver(task("a"))

    def seconds(*, live):
        return report_of(driver.run, Folder(tmp_path), live=live, now=driver.now).seconds

    driver.now += 10
    driver.tell(ev.StopRequested(hard=True, reason="interrupted"))
    driver.end("a", interrupted=True)
    driver.now += 3600
    driver.resume()
    driver.now += 5
    assert seconds(live=True) == 15

    driver.tell(ev.Noticed("the last that was heard of it"))
    driver.now += 3600
    assert seconds(live=False) == 15
    driver.resume()
    driver.now += 1
    assert seconds(live=True) == 16
