# Needs no provider and no cloud account: terraform_data stands in for real infrastructure.

# The resource sets this one.
variable "env_name" {
  type = string
}

variable "release" {
  type = string
}

resource "terraform_data" "database" {
  input = "db.${var.env_name}.example.com"
}

resource "terraform_data" "app" {
  input = {
    release  = var.release
    database = terraform_data.database.output
  }
}

output "url" {
  value = "https://${var.env_name}.example.com"
}

output "release" {
  value = terraform_data.app.output.release
}
