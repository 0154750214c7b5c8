from shunter.classad.ad import Ad
from shunter.classad.formats.lines import parse_line
from shunter.config.loader import ConfigReader
from shunter.routing.loading import router_from

BARE = """
JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true
JOB_ROUTER_ROUTE_NAMES = Only
JOB_ROUTER_ROUTE_Only = EditJobInPlace = true
JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Tested
"""
BASICS = 'ClusterId = 12\nProcId = 0\nJobStatus = 1\nJobUniverse = 5\nOwner = "ada"\n'


def job(text=""):
    """An eligible job, with these long-form lines besides."""
    return Ad(dict(parse_line(line) for line in (BASICS + text).split("\n") if line))


def router_of(text, kind="shunter", **options):
    """With no built-in defaults."""
    reader = ConfigReader("JOB_ROUTER", **options)
    reader.read_text(text, "site.conf")
    return router_from(reader.config, kind=kind)


def transform_router(statements, settings="", **options):
    """Runs just these statements on a job. The first is on line 2."""
    return router_of(f"JOB_ROUTER_TRANSFORM_Tested @=end\n{statements}\n@end\n{BARE}{settings}\n", **options)


def own_lines(ad):
    return sorted(set(str(ad).split("\n")) - set(BASICS.split("\n")))
