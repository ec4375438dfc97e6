"""Add samples of the last frozen format. Those that exist are never written again."""

import os

import vfs
from benchmarks.databases import temporary_folder
from tests.services import Minio, MySql, Postgres
from tests.stored import content, content_2, samples

with temporary_folder() as folder, Postgres() as postgres, MySql() as mysql, Minio() as minio:
    os.environ.update(minio.environment, XDG_STATE_HOME=str(folder))
    places = {
        "sqlite": samples.InSqlite(folder),
        "postgres": samples.InPostgres(postgres),
        "mysql": samples.InMySql(mysql),
        "s3": samples.InBucket(minio),
    }
    for kind, place in places.items():
        store = vfs.admin(place.url).store
        if not (path := samples.path_of(max(samples.FROZEN_FORMATS), kind)).exists():
            notes = {"token": content.fill(place.url, folder / kind)}
            notes |= content_2.fill(place.url, folder / kind)
            notes["seen"] = content.observe(place.url)
            notes["seen_2"] = content_2.observe(place.url)
            samples.save(path, place.dump(), notes)
            print(f"Added {path}")
        store.close()
