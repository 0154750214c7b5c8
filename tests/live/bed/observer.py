"""Watch a schedd's queue log, with none of Shunter's code and at no cost to the schedd."""

from tests.live.bed.pools import wait_for


class Observer:
    """`jobs` maps ids to attribute text by lower-case name, as of the last `update`, and forgets no job."""

    def __init__(self, pool, attributes=None):
        self.path = pool.queue_log
        self.attributes = attributes and {name.lower() for name in attributes}
        self.jobs = {}
        self.as_submitted = {}
        self._header = None

    def update(self):
        with self.path.open("rb") as log:
            # Each rotation has a new number in the first line, but may get an earlier log's inode.
            if (header := log.readline()) != self._header:
                self._header, self._offset, self._transaction = header, 0, None
            log.seek(self._offset)
            data = log.read()
        data = data[: data.rfind(b"\n") + 1]
        self._offset += len(data)
        for line in data.decode(errors="surrogateescape").split("\n")[:-1]:
            record = line.split(" ", 3)
            if record[0] == "105":
                self._transaction = []
            elif record[0] == "106":
                self._commit(self._transaction)
                self._transaction = None
            elif self._transaction is None:
                self._commit([record])
            else:
                self._transaction.append(record)
        return self

    def _commit(self, records):
        created = []
        for kind, *fields in records:
            if kind == "101":
                self.jobs[fields[0]] = {}
                created.append(fields[0])
            elif kind == "103":
                key, name, value = fields
                if not self.attributes or name.lower() in self.attributes:
                    self.jobs[key][name.lower()] = value
            elif kind == "104":
                self.jobs[fields[0]].pop(fields[1].lower(), None)
        for key in created:
            cluster, _, proc = key.partition(".")
            # Other keys are those of clusters, user records and the like.
            if proc.isdigit() and cluster != "0":
                self.as_submitted.setdefault(key, self.jobs.get(f"0{cluster}.-1", {}) | self.jobs[key])

    def count_linked(self, ids):
        jobs = self.update().jobs
        return sum("routedtojobid" in jobs.get(job_id, ()) for job_id in ids)

    def wait_until_linked(self, ids, at_least=None, pause=0.25):
        wanted = at_least or len(ids)
        wait_for(lambda: self.count_linked(ids) >= wanted, f"{wanted} jobs to be routed", 240, pause)
