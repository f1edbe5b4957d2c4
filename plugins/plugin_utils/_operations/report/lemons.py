"""The period's faults, and the GPUs and machines that had several."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._history import faults
from ....module_utils._history.faults import Fault
from ....module_utils._node.text import in_utc
from .document import Offender, ReportedFault
from .units import Units, hours


def reported(cluster: str, fault: Fault, units: Units) -> ReportedFault:
    return ReportedFault(
        time=in_utc(fault.at),
        cluster=cluster,
        node=fault.first.machine["name"],
        machine_id=fault.id,
        gpu_address=fault.board["address"] if fault.board else None,
        gpu_uuid=fault.board["uuid"] if fault.board else None,
        gpu_serial=fault.board["serial"] if fault.board else None,
        cause=fault.first.standing.cause,
        reason=fault.first.reason,
        counts_against_it=fault.is_the_machines,
        jobs_ended=fault.jobs_ended,
        gpu_hours=hours(fault.gpu_seconds),
        cost=units.money(fault.cost),
    )


def offender(own: Sequence[Fault], units: Units) -> Offender:
    board = own[-1].board if faults.is_of_one_gpu(own) else None
    return Offender(
        gpu_uuid=board["uuid"] if board else None,
        gpu_serial=board["serial"] if board else None,
        nodes=list(dict.fromkeys(each.first.machine["name"] for each in own)),
        machine_ids=list(dict.fromkeys(each.id for each in own)),
        causes=list(dict.fromkeys(each.first.standing.cause for each in own)),
        faults=len(own),
        jobs_ended=sum(each.jobs_ended for each in own),
        gpu_hours=hours(sum(each.gpu_seconds for each in own)),
        cost=units.money(sum(each.cost for each in own)),
    )
