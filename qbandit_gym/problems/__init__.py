"""What a learner may know (`Problem`), what is hidden from it (`Task`), and how a round goes."""
