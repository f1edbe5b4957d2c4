variable "project" {
  description = "The id of the Google Cloud project."
  type        = string
}

variable "ssh_public_key" {
  description = "The OpenSSH public key that may log in to every machine."
  type        = string
}

variable "ssh_cidr" {
  description = "The addresses that may reach SSH, such as 203.0.113.7/32."
  type        = string

  validation {
    condition     = can(cidrnetmask(var.ssh_cidr))
    error_message = "Give an IPv4 block with its prefix length, such as 203.0.113.7/32."
  }
}

variable "cluster" {
  description = "The cluster's name: the cluster label of every machine, in lower case."
  type        = string
  default     = "gpufleet"
}

variable "name_prefix" {
  description = "What the name of each machine starts with. By default, the cluster's name."
  type        = string
  default     = null
}

variable "pools" {
  description = "The GPU workers by pool name. A pool's addresses count up from host number first_host."
  type = map(object({
    instance_type = string
    size          = number
    partition     = string
    first_host    = number
  }))
  default = {
    h100 = { instance_type = "a3-highgpu-8g", size = 2, partition = "train", first_host = 20 }
    l4   = { instance_type = "g2-standard-4", size = 1, partition = "infer", first_host = 30 }
  }

  validation {
    condition     = alltrue([for pool in var.pools : pool.first_host >= 20])
    error_message = "Host numbers below 20 are kept for the controller and login nodes. Raise first_host."
  }

  validation {
    condition = alltrue([
      for pair in setproduct(keys(var.pools), keys(var.pools)) : !contains(
        range(var.pools[pair[0]].first_host, var.pools[pair[0]].first_host + var.pools[pair[0]].size),
        var.pools[pair[1]].first_host,
      ) if pair[0] != pair[1]
    ])
    error_message = "Two pools would share an address. Move the first_host of one past the end of the other."
  }
}

variable "region" {
  description = "The Google Cloud region."
  type        = string
  default     = "us-central1"
}

variable "availability_zone" {
  description = "A zone of the region that offers every machine type in pools. By default, its zone a."
  type        = string
  default     = null
}

variable "network_cidr" {
  description = "The addresses of the network's one subnet."
  type        = string
  default     = "10.0.0.0/24"
}

variable "public" {
  description = "Whether machines get public addresses. If not, bring your own Cloud NAT."
  type        = bool
  default     = true
}

variable "image" {
  description = "The image of every machine. By default, the newest official Debian 12."
  type        = string
  default     = "projects/debian-cloud/global/images/family/debian-12"
}

variable "root_volume_gib" {
  description = "The size of each boot disk, with room for the CUDA toolkit and container images."
  type        = number
  default     = 200
}
