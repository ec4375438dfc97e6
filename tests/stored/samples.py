"""A store's raw data in a zip file, and back. Neither way goes through vfs."""

import json
import os
import re
import secrets
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

from tests.services import find_program

FOLDER = Path(__file__).parent
SCHEMA = "memory"
#: The stores that have a sample of each format.
FROZEN_FORMATS = {1: ["sqlite", "postgres", "s3"], 2: ["sqlite", "postgres", "mysql", "s3"]}


def path_of(format, kind):
    return FOLDER / f"format-{format}" / f"{kind}.zip"


def save(path, members, notes):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        archive.writestr("notes.json", json.dumps(notes, ensure_ascii=False))
        for name, data in members.items():
            archive.writestr(name, data)


def load(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return members, json.loads(members.pop("notes.json"))


class InSqlite:
    def __init__(self, folder):
        self._file = folder / f"{secrets.token_hex(6)}.db"
        self.url = f"sqlite:///{self._file}"

    def dump(self):
        with closing(sqlite3.connect(self._file)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return {"memory.db": self._file.read_bytes()}

    def restore(self, members):
        self._file.write_bytes(members["memory.db"])

    def layout(self):
        with closing(sqlite3.connect(self._file)) as connection:
            rows = connection.execute("SELECT sql FROM sqlite_master ORDER BY name")
            return [" ".join(sql.split()) for (sql,) in rows if sql]


class InPostgres:
    def __init__(self, server):
        self._server, name = server, f"d{secrets.token_hex(6)}"
        server.psql(f"CREATE DATABASE {name}")
        self._database = f"{server.url.rpartition('/')[0]}/{name}"
        self.url = f"{self._database}?schema={SCHEMA}"

    def dump(self):
        return {"memory.sql": self._dump("--inserts")}

    def restore(self, members):
        self._server.psql(members["memory.sql"].decode(), url=self._database)

    def layout(self):
        return self._dump("--schema-only").decode().split()

    def _dump(self, option):
        command = [find_program("pg_dump"), "--no-owner", option, self._database]
        lines = subprocess.check_output(command).split(b"\n")
        # A random key, which only recent clients know.
        return b"\n".join(x for x in lines if not x.startswith((b"\\restrict", b"\\unrestrict")))


class InMySql:
    def __init__(self, server):
        self._server, self.url = server, server.new_database()
        self._database = self.url.rpartition("/")[2].partition("?")[0]

    def dump(self):
        return {"memory.sql": self._dump("--hex-blob")}

    def restore(self, members):
        done = self._server.client(members["memory.sql"].decode(), database=self._database)
        assert done.returncode == 0, done.stderr

    def layout(self):
        """A restored column names the character set that its collation only implied."""
        text = self._dump("--no-data").decode()
        return re.sub(r"AUTO_INCREMENT=\d+|CHARACTER SET \w+(?= COLLATE)", "", text).split()

    def _dump(self, option):
        server = self._server
        command = [Path(server.find_client()).with_name("mysqldump"), "--no-defaults", "-uadmin"]
        command += ["-h127.0.0.1", f"-P{server.port}", "--skip-comments", option, self._database]
        return subprocess.check_output(command, env={**os.environ, "MYSQL_PWD": server.password})


class InBucket:
    def __init__(self, server):
        self._server, self._prefix = server, secrets.token_hex(6)
        self.url = f"{server.url(self._prefix)}&cache=none"

    def dump(self):
        client, bucket = self._server.client, self._server.bucket
        listed = client.list_objects_v2(Bucket=bucket, Prefix=f"{self._prefix}/")["Contents"]
        return {
            key.partition("/")[2]: client.get_object(Bucket=bucket, Key=key)["Body"].read()
            for key in (item["Key"] for item in listed)
        }

    def restore(self, members):
        for key, body in members.items():
            where = {"Bucket": self._server.bucket, "Key": f"{self._prefix}/{key}"}
            self._server.client.put_object(Body=body, **where)
            if not body:  # or the oldest boto3 would hang on this connection
                self._server.client.close()
