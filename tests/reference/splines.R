# Writes splines.csv. Run in this folder: Rscript splines.R
library(splines)
x <- c(0, 0.1, 0.4, 0.4, 1, 1.7, 2.2, 3, 4.5, 5, 7.3, 9)
at <- c(-1, 0, 0.4, 2.5, 8, 9, 11)
bases <- list(
  "ns(x, df=1)" = ns(x, df = 1),
  "ns(x, df=2)" = ns(x, df = 2),
  "ns(x, df=4)" = ns(x, df = 4),
  "ns(x, df=3, bounds=[0.2, 8])" = ns(x, df = 3, Boundary.knots = c(0.2, 8)),
  "ns(x, knots=[2, 5], bounds=[-1, 14.4])" = ns(x, knots = c(2, 5), Boundary.knots = c(-1, 14.4)),
  "bs(x)" = bs(x),
  "bs(x, df=5)" = bs(x, df = 5),
  "bs(x, knots=[2], degree=2)" = bs(x, knots = 2, degree = 2),
  "bs(x, df=3, degree=1)" = bs(x, df = 3, degree = 1),
  "poly(x, 3)" = poly(x, 3)
)
rows <- lapply(names(bases), function(term) {
  values <- suppressWarnings(predict(bases[[term]], at))
  data.frame(term = term, x = at, column = as.vector(col(values)), value = as.vector(values))
})
write.csv(do.call(rbind, rows), "splines.csv", row.names = FALSE)
