import type { Reply } from './step.ts';

/** One resource, whose input is `v`. Its apply fails if `fail` is set, and a change of `v` replaces it. */
export const app = {
  'src/main.tf': `
variable "v" { default = "one" }
variable "fail" { default = false }
resource "terraform_data" "app" {
  input            = var.v
  triggers_replace = var.v
}
resource "terraform_data" "broken" {
  count      = var.fail ? 1 : 0
  depends_on = [terraform_data.app]
  provisioner "local-exec" { command = "exit 1" }
}
output "v" { value = terraform_data.app.output }
`,
};

/** The same for engines before Terraform 1.4. */
export const oldApp = {
  'src/main.tf': `
variable "v" { default = "one" }
resource "null_resource" "app" {
  triggers = { v = var.v }
}
output "v" { value = null_resource.app.triggers.v }
`,
};

export const main = (text: string) => ({ 'src/main.tf': text });

/** A reply's metadata by name. */
export const shown = ({ metadata }: Reply) => Object.fromEntries(metadata.map(({ name, value }) => [name, value]));

/** Creates `made`, then logs "waiting" and waits until the file `go` exists. */
export const slow = main(`
resource "terraform_data" "made" {}
resource "terraform_data" "slow" {
  depends_on = [terraform_data.made]
  provisioner "local-exec" { command = "echo waiting; until [ -e go ]; do sleep 0.1; done" }
}
output "made" { value = "yes" }
`);
export const WAITING = '(local-exec): waiting';
