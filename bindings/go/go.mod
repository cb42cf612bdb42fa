module braze

go 1.18
