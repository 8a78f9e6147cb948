# Time glmnet on the problem in a folder of raw arrays, and write its coefficients there.
# Usage: Rscript glmnet.R FOLDER ROWS COLUMNS THRESH FAMILY
source("problem.R")
alphas <- doubles("alphas")
if (args[5] == "cox") y <- survival::Surv(y[1:shape[1]], y[-(1:shape[1])])

# Without this, glmnet ends the grid once the fit stops improving.
glmnet.control(fdev = 0, devmax = 1)
limits <- list(thresh = as.numeric(args[4]), maxit = 1e8)
if (packageVersion("glmnet") >= "5.0") limits <- list(control = limits)
settings <- c(list(family = args[5], lambda = alphas, intercept = FALSE, standardize = FALSE), limits)
solve <- function(...) glmnet(X, y, ...)
fit <- timed(function() do.call(solve, settings))
writeBin(as.vector(as.matrix(fit$beta)), file("coefs"))
