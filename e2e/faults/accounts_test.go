package faults_test

// accountLimits and accountTenants are what these clients add to the settings: entries of "limits", each with a comma before it, and of "tenants".
const accountLimits, accountTenants = "", ""

// accountWorkloads are the clients whose grants, users and tenants come and go.
func accountWorkloads() []workload { return nil }

var accountGuards []guard

// beforeFaults are operations that one fault can hold up for half a minute. Each succeeds once before the first.
var beforeFaults []string
