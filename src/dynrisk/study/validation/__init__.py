"""Cross-validation of joint, averaged and landmark models on each cohort."""
