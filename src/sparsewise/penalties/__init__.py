"""L1, ridge, LDD and exclusive penalties; overlap and the bound."""
