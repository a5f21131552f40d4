# The second stack of monorepo.yml.

variable "subnet" {
  type = string
}

variable "join_token" {
  type      = string
  sensitive = true
}

variable "size" {
  type    = string
  default = "small"
}

resource "terraform_data" "server" {
  input            = { subnet = var.subnet, size = var.size }
  triggers_replace = var.join_token
}

output "server" {
  value = terraform_data.server.output
}
