# Time cv.glmnet on given folds, and write the coefficients at lambda.min.
# Usage: Rscript cv_glmnet.R FOLDER ROWS COLUMNS FAMILY [NAME=NUMBER ...]
# The last column of y is the fold. If that is all 0, only glmnet's path is timed.
source("problem.R")
y <- matrix(y, shape[1])
folds <- y[, ncol(y)]
# glmnet refuses a time of 0, and only the order of the times matters.
outcome <- if (args[4] == "cox") survival::Surv(y[, 1] + 1, y[, 2]) else y[, 1]
given <- strsplit(args[-(1:4)], "=")
settings <- setNames(lapply(given, function(pair) as.numeric(pair[2])), sapply(given, `[`, 1))

solve <- function(...) {
  if (any(folds > 0)) cv.glmnet(X, outcome, family = args[4], foldid = folds, ...)
  else glmnet(X, outcome, family = args[4], ...)
}
fit <- timed(function() do.call(solve, settings))
coefs <- coef(fit, s = if (any(folds > 0)) "lambda.min" else min(fit$lambda))
writeBin(tail(as.vector(as.matrix(coefs)), shape[2]), file("coefs"))
