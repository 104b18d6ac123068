# Writes contrasts.csv. Run in this folder: Rscript contrasts.R
table <- expand.grid(g = c("a", "b", "c"), h = c("f", "m"), a = c("p", "q", "r"), x = 1:2, z = 1:2)
terms <- c(
  "x:z + x:a", "x:a + x:z", "x:g + x:h", "x + x:g", "g:h", "g + g:h", "x + g:h", "g:h + g:a", "g:h + h:a + g:a",
  "x:z + g:h", "x:g + g:h", "g * h * x", "g:h:a + g:h", "x:z:g + x:z:h", "x:h + x:z:g", "x * z + x:a", "x + g + h",
  "x:g + h", "g:h + x:g:a", "x:z + x:g:h + z:a"
)
formulas <- c(paste("~", terms), paste("~ 0 +", terms))
columns <- sapply(formulas, function(f) paste(colnames(model.matrix(as.formula(f), table)), collapse = " "))
write.csv(data.frame(formula = formulas, columns = gsub("[()]", "", columns)), "contrasts.csv", row.names = FALSE)
