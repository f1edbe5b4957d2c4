path "secret/data/gpufleet/*" {
  capabilities = ["read"]
}
