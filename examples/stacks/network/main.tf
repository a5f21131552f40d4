# The first stack of monorepo.yml.

resource "terraform_data" "subnet" {
  input = "10.0.1.0/24"
}

output "subnet" {
  value = terraform_data.subnet.output
}

output "size" {
  value = "254 addresses"
}

output "join_token" {
  value     = "join-${terraform_data.subnet.id}"
  sensitive = true
}
