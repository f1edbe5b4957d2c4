terraform {
  required_version = ">= 1.6"

  required_providers {
    google = {
      source  = "hashicorp/google"
      version = "~> 7.0"
    }
  }
}

provider "google" {
  project = var.project
  region  = var.region
  zone    = coalesce(var.availability_zone, "${var.region}-a")

  # The inventory heeds a role label only on a machine that also has a cluster label.
  default_labels = { cluster = var.cluster }
}
