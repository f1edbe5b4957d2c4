"""job_submit.lua, which gives a job its GPUs' share of CPUs and memory.

Slurm's DefCpuPerGPU and DefMemPerGPU know no node and no request. They are too small for the larger nodes of
a partition, and they refuse jobs that fit, such as those with --hint=nomultithread or --mem-per-cpu.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping

from . import hostlist, partitions, releases
from .partitions import Partition, Share
from .record import Node

# For Lua 5.1 and later.
_PROGRAM = """
-- An option's value. Slurm marks one that is unset with the largest numbers of its width.
local function given(value)
  local is_unset = not value or value == 0 or value == slurm.NO_VAL16 or value == slurm.INFINITE % 65536
  return not is_unset and value < slurm.NO_VAL and value or nil
end

-- The type ("" for any) and number of the GPUs in gres:gpu:h100:8, gres/gpu:8 or cpu=4,gres/gpu=1.
local function gpus_in(tres)
  local kind, count
  for item in (tres or ""):gmatch("[^,]+") do
    local rest = (item:gsub("^gres[:/]", "") .. ":"):match("^gpu([:=].*)")
    if rest then
      local named, number = rest:match("^(.-)[:=](%d+):$")
      named = (named or rest:sub(1, -2)):sub(2)
      kind, count = count and "" or named, math.min(count or math.huge, tonumber(number or 1))
    end
  end
  return kind, count
end

-- The GPUs' type, how many one node must have, how many all must have, and the CPUs asked for each GPU.
local function request_of(job)
  local nodes, per_task = given(job.min_nodes) or 1, given(job.cpus_per_task) or 1
  local on_node = math.max(given(job.pn_min_cpus) or 1, (given(job.ntasks_per_node) or 1) * per_task)
  local in_all = math.max(given(job.min_cpus) or 1, (given(job.num_tasks) or 1) * per_task, on_node * nodes)
  local kind, count = gpus_in(job.tres_per_task)
  if count then
    local tasks = given(job.num_tasks) or nodes * (given(job.ntasks_per_node) or 1)
    return kind, count * (given(job.ntasks_per_node) or 1), count * tasks, per_task / count
  end
  kind, count = gpus_in(job.tres_per_node)
  if count then
    return kind, count, count * nodes, math.ceil(in_all / nodes) / count
  end
  kind, count = gpus_in(job.tres_per_job)
  if count then
    return kind, math.ceil(count / (given(job.max_nodes) or count)), count, in_all / count
  end
  kind, count = gpus_in(job.tres_per_socket)
  return kind, count, count, count and on_node / count
end

-- Only plain forms narrow the choice. With any other the share may be smaller, and never too large.
local function is_allowed(job, shape)
  if (job.features or ""):match("^[%w_.&-]+$") then
    for feature in job.features:gmatch("[^&]+") do
      if not shape.features[feature] then return false end
    end
  end
  local is_one_node = (job.req_nodes or ""):match("^[%w_.-]+$") and (given(job.min_nodes) or 1) == 1
  return not is_one_node or shape.nodes[job.req_nodes]
end

-- The least share among the nodes that can run the job. Types with enough GPUs for all of it come first.
local function least_share(job, chosen, kind, on_node, in_all)
  local possible, totals, is_enough = {}, {}, false
  for _, partition in ipairs(chosen) do
    for _, shape in ipairs(partition.shapes) do
      local usable = kind == "" and shape.all_gpus or kind == shape.type and shape.gpus or 0
      if usable >= on_node and is_allowed(job, shape) then
        table.insert(possible, shape)
        totals[shape.type] = (totals[shape.type] or 0) + usable * shape.count
        is_enough = is_enough or totals[shape.type] >= in_all
      end
    end
  end
  local threads = math.min(given(job.threads_per_core) or math.huge, given(job.ntasks_per_core) or math.huge)
  local cpus, memory, node_cpus = math.huge, math.huge, math.huge
  for _, shape in ipairs(possible) do
    if totals[shape.type] >= in_all or not is_enough then
      local per_core = math.min(threads, shape.threads)
      cpus = math.min(cpus, math.floor(shape.cores) * per_core)
      node_cpus = math.min(node_cpus, math.floor(shape.cores * on_node + 1e-9) * per_core)
      memory = math.min(memory, shape.memory)
    end
  end
  return #possible > 0 and cpus, memory, node_cpus
end

local function give_share(job, part_list)
  local kind, on_node, in_all, asked_cpus = request_of(job)
  if not kind or on_node == 0 then return end
  local names = job.partition or ""
  for name, partition in pairs(part_list) do
    if names == "" and partition.flag_default == 1 then names = name end
  end

  local sets_cpus = not (given(job.cpus_per_task) or job.cpus_per_tres or given(job.ntasks_per_tres)
    or given(job.sockets_per_node) or given(job.cores_per_socket) or job.shared == slurm.JOB_SHARED_NONE)
  local sets_memory = not (job.min_mem_per_node or job.min_mem_per_cpu or job.mem_per_tres)
  local chosen, memory_per_cpu = {}, 0
  for name in names:gmatch("[^,]+") do
    local partition = PARTITIONS[name]
    if not partition then return end
    table.insert(chosen, partition)
    sets_cpus, sets_memory = sets_cpus and partition.shares_cpus, sets_memory and partition.shares_memory
    memory_per_cpu = math.max(memory_per_cpu, partition.memory_per_cpu)
  end
  local cpus, memory, node_cpus = least_share(job, chosen, kind, on_node, in_all)
  if not cpus then return end

  -- More CPUs must not bring more memory than the share.
  memory_per_cpu = job.min_mem_per_cpu or job.min_mem_per_node and 0 or memory_per_cpu
  if memory_per_cpu > 0 then cpus = math.min(cpus, math.floor(memory / memory_per_cpu)) end
  -- cons_tres takes the GPUs' own cores first. With enforce-binding, 22.05 refuses jobs that fit.
  if sets_cpus and cpus >= asked_cpus then
    job.cpus_per_tres = string.format("%s:%d", GPU, cpus)
  elseif sets_cpus and cpus == 0 and node_cpus > asked_cpus * on_node
      and node_cpus * memory_per_cpu <= (memory + 1) * on_node then
    job.pn_min_cpus = node_cpus  -- The node has fewer cores than GPUs.
  end
  asked_cpus = select(2, gpus_in(job.cpus_per_tres)) or asked_cpus
  if sets_memory and memory >= asked_cpus * memory_per_cpu then
    job.mem_per_tres = string.format("%s:%d", GPU, memory)
  end
end

function slurm_job_submit(job, part_list)
  -- An error here would refuse the job.
  local is_done, problem = pcall(give_share, job, part_list)
  if not is_done then slurm.log_error("%s", problem) end
  return slurm.SUCCESS
end

function slurm_job_modify()
  return slurm.SUCCESS
end
"""


def lines(chosen: Mapping[str, Partition], nodes: Mapping[str, Node], release: releases.Release) -> list[str]:
    """Lua passes over the first line of a file if it starts with #, as the header does."""
    gpu = "gres/gpu" if release >= releases.TRES_WITH_SLASH else "gres:gpu"
    found = [f"local GPU = {_lua(gpu)}", "local PARTITIONS = {"]
    for name, partition in chosen.items():
        found += [
            f"  [{_lua(name)}] = {{shares_cpus = {_lua(partition.shares_cpus)}, "
            f"shares_memory = {_lua(partition.shares_memory)}, "
            f"memory_per_cpu = {partition.memory_per_cpu}, shapes = {{",
            *(f"    {_lua(shape)}," for shape in _shapes(partition, nodes)),
            "  }},",
        ]
    return [*found, "}", *_PROGRAM.splitlines()]


def _shapes(partition: Partition, nodes: Mapping[str, Node]) -> list[dict[str, object]]:
    alike: defaultdict[tuple[Share, int, tuple[str, ...]], list[str]] = defaultdict(list)
    for name in hostlist.ordered(partition.nodes):
        for share in partitions.shares(nodes[name]):
            alike[share, len(nodes[name]["gpus"]), tuple(nodes[name]["features"])].append(name)
    return [
        {
            "type": share.type,
            "gpus": share.gpus,
            "all_gpus": all_gpus,
            "cores": share.cores,
            "threads": share.threads_per_core,
            "memory": share.memory_mib,
            "features": dict.fromkeys(features, True),
            "count": len(names),
            "nodes": dict.fromkeys(names, True),
        }
        for (share, all_gpus, features), names in alike.items()
    ]


def _lua(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"[{_lua(key)}] = {_lua(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)
