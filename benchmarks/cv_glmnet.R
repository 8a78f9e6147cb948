# Cross-validate glmnet's Cox model, and write the coefficients at lambda.min. The path ends early,
# since its saturated end takes minutes and is never chosen.
# Usage: Rscript cv_glmnet.R FOLDER ROWS COLUMNS, where y has the columns time, event and fold.
suppressMessages(library(glmnet))
args <- commandArgs(TRUE)
file <- function(name) file.path(args[1], name)
read <- function(name) matrix(readBin(file(name), "double", file.size(file(name)) / 8), as.integer(args[2]))
X <- read("data")
y <- read("y")
# glmnet refuses a time of 0, and only the order of the times matters.
outcome <- survival::Surv(y[, 1] + 1, y[, 2])
seconds <- system.time(fit <- suppressWarnings(cv.glmnet(X, outcome, family = "cox", foldid = y[, 3],
                                                         nlambda = 30, lambda.min.ratio = 0.25)))
writeBin(as.vector(as.matrix(coef(fit, s = "lambda.min"))), file("coefs"))
cat(seconds[["elapsed"]])
