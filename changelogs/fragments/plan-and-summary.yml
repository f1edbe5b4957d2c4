---
minor_changes:
  - site - opens with a plan of one line for each kind of node, and ends with what changed, what was held back and what to do next.
    ``--tags plan`` and ``-v`` also list the packages. ``--diff`` shows a change that several nodes share once.
  - site - a rerun also passes over the optional roles where they have nothing to do, and a first run makes far fewer SSH calls.
  - site - ``--list-tasks`` shows one task for each role, since a role is loaded only where it has work.
  - site - checks the variables of every role of a node before it changes that node, also where the node has no use for a value.
  - audit - the finding ``variables`` names a role that has work to do since a variable or the collection has changed. It is ``info``, so by
    default it neither fails the run nor alerts. Give ``audit`` the variables that you give ``site``.
  - audit, heal - also guard the files that the role ``slurm`` writes around the daemons, such as timers and log rotation, and IMEX's drop-in.
  - cuda - ``cuda_extra_versions`` also takes versions separated by commas.
  - all roles - a unit that does not start is reported with the end of its journal.
