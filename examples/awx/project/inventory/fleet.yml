---
plugin: gpufleet.cluster.terraform_state
# The bucket, the key and the rest come from the credential "Terraform backend configuration".
backend_type: s3
