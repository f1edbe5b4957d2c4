# Only these fields leave the stack. Whole instances would bring their user_data along.
output "nodes" {
  description = "The machines by name, for the inventory."
  value = {
    for node in aws_instance.node : node.tags.Name => {
      provider      = "aws"
      id            = node.id
      region        = node.region
      zone          = node.availability_zone
      instance_type = node.instance_type
      private_ip    = node.private_ip
      public_ip     = node.public_ip
      tags          = node.tags_all
    }
  }
}
