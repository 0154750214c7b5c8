from itertools import pairwise

import pytest

from tests.sites import job, slurm_routes

MARKUP = "</code></td><script>document.title='x'</script><img src=x onerror=alert(1)>&amp;{{7*7}}"


@pytest.fixture
def show(browser, shunter, tmp_path):
    def open_page(old, new, jobs, width=1200):
        for name, text in ("old", old), ("new<i>", new), ("jobs", jobs):
            (tmp_path / name).write_bytes(text.encode(errors="surrogateescape"))
        paths = "--old", tmp_path / "old", "--new", tmp_path / "new<i>", tmp_path / "jobs"
        assert shunter("diff", *paths, "--html", tmp_path / "page.html").status in (0, 1)
        browser.open(tmp_path / "page.html", width)
        return browser.evaluate

    return open_page


def test_ribbons_join_the_right_routes_in_proportion(show):
    new = slurm_routes(Big="REQUIREMENTS n > 30", All="REQUIREMENTS n > 1")
    page = show(slurm_routes(All=""), new, "".join(job(n, n=n) for n in range(1, 41)))
    # For each ribbon: the bars that it touches at its ends, and its thickness at the left.
    ribbons = page("""all("path").map(path => {
        const box = path.getBBox();
        const inside = x => [...Array(4000).keys()].map(y => y / 10)
            .filter(y => path.isPointInFill(new DOMPoint(x, y)));
        const bar = (side, ys) => all(`.${side} rect`)
            .find(rect => rect.isPointInFill(new DOMPoint(rect.x.baseVal.value + 4, ys[ys.length >> 1])))
            .parentNode.querySelector("text").textContent;
        const left = inside(box.x + 0.1), right = inside(box.x + box.width - 0.1);
        return [path.getAttribute("class"), bar("old", left), bar("new", right), left.length];
    })""")
    assert [ribbon[:3] for ribbon in ribbons] == [
        ["same", "All 40", "All 29"],
        ["moved", "All 40", "Big 10"],
        ["lost", "All 40", "(not routed) 1"],
    ]
    assert [round(ribbon[3] / ribbons[-1][3]) for ribbon in ribbons] == [29, 10, 1]
    assert len(set(page('all("path").map(path => getComputedStyle(path).fill)'))) == 3
    assert page('all("h2").map(each => each.innerText)') == ["No longer routed", "Routes"]
    assert "`n > 1` is false: n is 1" in page('all("#lost")[0].innerText')


def test_job_text_stays_text_and_nothing_is_fetched(show):
    new = slurm_routes(A="REQUIREMENTS ClusterId == 1\nCOPY Note BatchProject", B="REQUIREMENTS Note == 1")
    old = slurm_routes(A="REQUIREMENTS size(Note) > 0").replace("NAMES = A", "NAMES = A B")
    page = show(old, new, job(1, Note=f'"{MARKUP}\udcff"') + job(2, Note=f'"{MARKUP}"'))
    assert MARKUP in page('all("#attributes")[0].innerText')
    assert MARKUP in page('all("#directives")[0].innerText')
    assert "new<i>" in page('all("header")[0].innerText')
    assert page('all("script, img, [src], [href], header i").length') == 0
    assert page("document.title") == "shunter diff: 2 of 2 jobs changed"
    assert page('performance.getEntriesByType("resource").length') == 0
    assert "old configuration has errors" in page('all(".fault")[0].innerText')


@pytest.mark.parametrize("width", [500, 1400])
def test_many_routes_stay_legible(show, width):
    routes = {
        f"{'Wide_' * 8}{n}": f'REQUIREMENTS ClusterId == {n}\nSET Text "{"x" * 300}"' for n in range(60)
    }
    page = show(slurm_routes(All=""), slurm_routes(**routes, All=""), "".join(map(job, range(1000))), width)
    assert page("document.documentElement.scrollWidth <= innerWidth")
    frame = page('all("svg")[0].getBoundingClientRect()')
    assert frame["height"] < 900
    labels = page('all("svg .new text").map(text => text.getBoundingClientRect())')
    assert all(upper["bottom"] <= lower["top"] for upper, lower in pairwise(labels))
    assert all(label["right"] <= frame["right"] and label["bottom"] <= frame["bottom"] for label in labels)
    assert page('all("#routes tbody").length') == 60


def test_no_difference(show):
    page = show(slurm_routes(A=""), slurm_routes(A=""), job())
    assert page('[all("h1")[0].innerText, all("path").length, all("table").length]') == [
        "No difference in 1 job",
        1,
        0,
    ]


def test_a_small_change_to_a_long_value_stands_out(show):
    old, new = (slurm_routes(A=f'SET Text "{"a " * 90}{word}{" z" * 90}"') for word in ("old", "new"))
    page = show(old, new, job())
    shown = page('all("#attributes ins")[0].parentNode.innerText')
    assert (shown[:3], shown[-3:], page('all("ins")[0].innerText')) == ("...", "...", "new")
    assert len(shown) < 110


def test_the_name_of_a_setting_is_not_broken(show):
    page = show(slurm_routes(A=""), slurm_routes(A="") + "JOB_ROUTER_SCHEDD2_JOB_QUEUE_LOG = /q\n", job())
    assert page("""all("#settings tbody th").map(cell => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    })""") == [1]


def test_every_table_fits_a_narrow_screen(show):
    new = slurm_routes(A="REQUIREMENTS ClusterId == 1\nMaxJobs = 5\ndefault_queue = q")
    page = show(slurm_routes(A=""), new, job(1) + job(2), width=500)
    assert page('all("section").map(each => each.scrollWidth <= each.clientWidth)') == [True] * 4
