"""`--scheduler`: work on the user's Dask cluster, and say in a line what goes wrong there."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from distributed import Client, KilledWorker
from joblib import parallel_config

SECONDS_TO_CONNECT = 10


@contextmanager
def working_on(address: str) -> Iterator[None]:
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "`dask scheduler` printed, or leave out --scheduler."
        ) from None
    with client, parallel_config(backend="dask"):
        _check_ready(client, address)
        try:
            yield
        except KilledWorker:
            raise ValueError(
                "One task ended every worker that tried it, most likely for lack of memory. Give "
                "each worker more, or write the Parquet files with smaller row groups."
            ) from None
        except CancelledError:
            raise ValueError(
                f"The cluster at {address} went away or cancelled the work. Start it again."
            ) from None


def _check_ready(client: Client, address: str) -> None:
    found = client.get_versions(packages=["sparsewise"])
    if not found["workers"]:
        raise ValueError(f"The cluster at {address} has no workers; start some.")
    ours = found["client"]["packages"]["sparsewise"]
    workers = {f"worker at {place}": details for place, details in found["workers"].items()}
    for who, details in {"scheduler": found["scheduler"], **workers}.items():
        if ours and (theirs := details["packages"]["sparsewise"]) != ours:
            has = f"sparsewise {theirs}" if theirs else "no sparsewise"
            raise ValueError(f"The {who} has {has}. Install version {ours} there, as here.")
