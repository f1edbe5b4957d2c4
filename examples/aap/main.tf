terraform {
  required_version = ">= 1.14" # for actions

  required_providers {
    aap = {
      source  = "ansible/aap"
      version = "1.4.0" # Later code refuses a template that asks for a limit, unless the action gives one.
    }
  }
}

# It reads AAP_HOSTNAME and AAP_TOKEN.
provider "aap" {}

data "terraform_remote_state" "cluster" {
  backend = "s3"
  config  = { bucket = "example-tfstate", key = "gpu/cluster.tfstate", region = "us-east-1" }
}

data "aap_job_template" "site" {
  name              = "gpufleet site"
  organization_name = "Default"
}

action "aap_job_launch" "site" {
  config {
    job_template_id                     = data.aap_job_template.site.id
    wait_for_completion                 = true
    wait_for_completion_timeout_seconds = 7200
  }
}

resource "terraform_data" "machines" {
  input = data.terraform_remote_state.cluster.outputs.nodes

  lifecycle {
    action_trigger {
      events  = [after_create, after_update]
      actions = [action.aap_job_launch.site]
    }
  }
}
