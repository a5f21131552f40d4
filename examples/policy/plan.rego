# Rules for policy-check.yml. The input is Terraform's plan as JSON, with its secrets: print addresses, not values.
package main

import rego.v1

deny contains message if {
	some resource in input.resource_changes
	resource.change.after.input.release == "latest"
	message := sprintf("%s must name a fixed release", [resource.address])
}

deny contains message if {
	some resource in input.resource_changes
	resource.name == "database"
	"delete" in resource.change.actions
	message := sprintf("%s may not be deleted or replaced", [resource.address])
}
