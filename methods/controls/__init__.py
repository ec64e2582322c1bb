"""Methods that test the audits. Most only hide a class, and the audits must catch each of those."""
